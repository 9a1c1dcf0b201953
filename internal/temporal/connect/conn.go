package connect

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// Connect returns a bare gRPC connection with the endpoint's credentials. It dials when first used.
func (e Endpoint) Connect(interceptors ...grpc.UnaryClientInterceptor) (*grpc.ClientConn, error) {
	tlsConfig, err := e.TLS.ClientConfig()
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if tlsConfig != nil {
		transport = credentials.NewTLS(tlsConfig)
	}
	return grpc.NewClient(e.Address, grpc.WithTransportCredentials(transport), reconnect(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)), grpc.WithUnaryInterceptor(e.sendAPIKey), grpc.WithChainUnaryInterceptor(interceptors...))
}

func (e Endpoint) sendAPIKey(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if e.APIKey != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+e.APIKey, "temporal-namespace", e.Namespace)
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
