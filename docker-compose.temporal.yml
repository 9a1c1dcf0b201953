# Uses an existing Temporal cluster instead of the embedded server. See docs/operations.md.
#
#   docker compose -f docker-compose.yml -f docker-compose.temporal.yml up --build --wait
services:
  berthd:
    environment:
      BERTH_TEMPORAL_ADDRESS: ${BERTH_TEMPORAL_ADDRESS:?put the cluster's HOST:PORT in .env}
      BERTH_TEMPORAL_NAMESPACE: ${BERTH_TEMPORAL_NAMESPACE:-}
      BERTH_TEMPORAL_API_KEY: ${BERTH_TEMPORAL_API_KEY:-}
      BERTH_TEMPORAL_TLS: ${BERTH_TEMPORAL_TLS:-}
      BERTH_TEMPORAL_TLS_SERVER_NAME: ${BERTH_TEMPORAL_TLS_SERVER_NAME:-}
      # These are paths inside the container, such as in its volume at /var/lib/berth.
      BERTH_TEMPORAL_TLS_CA_FILE: ${BERTH_TEMPORAL_TLS_CA_FILE:-}
      BERTH_TEMPORAL_TLS_CERT_FILE: ${BERTH_TEMPORAL_TLS_CERT_FILE:-}
      BERTH_TEMPORAL_TLS_KEY_FILE: ${BERTH_TEMPORAL_TLS_KEY_FILE:-}
