package worker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/berth-run/berth/internal/temporal/connect"
)

// endpointFromEnv reads the variables of `berth temporal env`.
func endpointFromEnv() (connect.Endpoint, error) {
	endpoint := connect.Endpoint{
		Address: os.Getenv("TEMPORAL_ADDRESS"), Namespace: os.Getenv("TEMPORAL_NAMESPACE"), APIKey: os.Getenv("TEMPORAL_API_KEY"),
	}
	if endpoint.Address == "" || endpoint.Namespace == "" {
		return connect.Endpoint{}, errors.New(`TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE must be set: run eval "$(berth temporal env)" first`)
	}
	tls := connect.TLS{
		CA:         []byte(os.Getenv("TEMPORAL_TLS_SERVER_CA_CERT_DATA")),
		Cert:       []byte(os.Getenv("TEMPORAL_TLS_CLIENT_CERT_DATA")),
		Key:        []byte(os.Getenv("TEMPORAL_TLS_CLIENT_KEY_DATA")),
		ServerName: os.Getenv("TEMPORAL_TLS_SERVER_NAME"),
	}
	// Credentials go out in plain text only when that is asked for.
	implied := endpoint.APIKey != "" || len(tls.CA)+len(tls.Cert)+len(tls.Key)+len(tls.ServerName) > 0
	setting := cmp.Or(os.Getenv("TEMPORAL_TLS"), strconv.FormatBool(implied))
	secure, err := strconv.ParseBool(setting)
	if err != nil {
		return connect.Endpoint{}, fmt.Errorf("TEMPORAL_TLS must be true or false, not %q", setting)
	}
	if secure {
		endpoint.TLS = &tls
	}
	return endpoint, nil
}
