# From the repository's root: docker build -f deploy/Dockerfile -t berth .
FROM golang:1.26-bookworm AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags "-s -w -X github.com/berth-run/berth/internal/version.release=${VERSION}" -o /out/ ./cmd/...

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /var/lib/berth --no-create-home berth \
 && install -d -o berth -g berth -m 0700 /var/lib/berth
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /var/lib/berth
# No local fleet: its jobs would end with the container.
ENV BERTH_DATA_DIR=/var/lib/berth BERTH_LISTEN=:7070 BERTH_LOCAL_BLOCKS=0
VOLUME /var/lib/berth
EXPOSE 7070
HEALTHCHECK --interval=10s --timeout=8s --start-period=2m CMD ["curl", "-fsS", "http://127.0.0.1:7070/healthz"]
ENTRYPOINT ["berthd"]
