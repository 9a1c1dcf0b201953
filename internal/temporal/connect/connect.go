// Package connect connects to a Temporal cluster, be it the embedded one or an existing one.
package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Endpoint is all that it takes to reach a namespace.
type Endpoint struct {
	Address   string
	Namespace string
	APIKey    string
	TLS       *TLS // nil for plain text
}

// TLS holds PEM data. Without CA the system's roots are trusted; Cert and Key are for mutual TLS.
type TLS struct {
	CA, Cert, Key []byte
	ServerName    string
}

// ClientConfig returns the configuration of a client, or nil for a nil t.
func (t *TLS) ClientConfig() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if len(t.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(t.CA) {
			return nil, errors.New("the CA file for Temporal holds no PEM certificate")
		}
	}
	if len(t.Cert) > 0 || len(t.Key) > 0 {
		pair, err := tls.X509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate for Temporal: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// reconnect makes gRPC find a restarted server within a second, where its default takes up to two minutes.
func reconnect() grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
		MinConnectTimeout: 20 * time.Second,
	})
}

// Dial connects, and checks that the namespace exists.
func Dial(ctx context.Context, endpoint Endpoint, log *slog.Logger) (client.Client, error) {
	tlsConfig, err := endpoint.TLS.ClientConfig()
	if err != nil {
		return nil, err
	}
	options := client.Options{
		HostPort:  endpoint.Address,
		Namespace: endpoint.Namespace,
		Logger:    sdklog.NewStructuredLogger(log),
		ConnectionOptions: client.ConnectionOptions{
			TLS: tlsConfig, DialOptions: []grpc.DialOption{reconnect(), grpc.WithChainUnaryInterceptor(waitLongerForReports)},
			GrpcCompression: &client.GrpcCompressionNone{}, // messages are small, and gzip costs more than it saves
		},
		WorkerHeartbeatInterval: -1,
	}
	if endpoint.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(endpoint.APIKey)
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal at %s: %w", endpoint.Address, err)
	}
	if err := checkNamespace(ctx, c, endpoint); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func checkNamespace(ctx context.Context, c client.Client, endpoint Endpoint) error {
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: endpoint.Namespace})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("the Temporal cluster at %s has no namespace %q: create it with `temporal operator namespace create -n %[2]s`, or set --temporal-namespace",
			endpoint.Address, endpoint.Namespace)
	}
	if err != nil {
		return fmt.Errorf("describe the Temporal namespace %q: %w", endpoint.Namespace, err)
	}
	return nil
}
