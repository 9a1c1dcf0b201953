// Package embedded runs a Temporal server, and Temporal's UI, inside berthd.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	servercluster "go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"

	"github.com/berth-run/berth/internal/temporal/connect"
)

// clusterName is stored in the database, and so cannot change.
const clusterName = "berth"

// Config says where the server keeps its data and where it listens.
type Config struct {
	// Dir holds the certificates, the frontend's port and, without PostgresURL, the databases.
	Dir         string
	PostgresURL string
	Namespace   string
	// Listen is the frontend's IP:port. When empty it is a loopback port that is chosen once and kept.
	Listen string
	Log    *slog.Logger
}

// Server is a running Temporal server.
type Server struct {
	endpoint connect.Endpoint
	temporal temporal.Server
	log      *logger
	claim    *claim // nil on SQLite, which the data folder's lock guards
}

// Start sets up or upgrades the databases, and returns once the server listens.
func Start(ctx context.Context, c Config) (*Server, error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	s := &Server{log: newLogger(c.Log)}
	if err := s.start(ctx, c); err != nil {
		s.claim.release()
		return nil, fmt.Errorf("start the embedded Temporal server: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, c Config) error {
	stores, err := s.prepareStores(ctx, c)
	if err != nil {
		return err
	}
	if err := createNamespace(stores.main, c.Namespace); err != nil {
		return err
	}
	certs, err := loadCertificates(filepath.Join(c.Dir, "tls"))
	if err != nil {
		return err
	}
	addresses, err := chooseAddresses(c)
	if err != nil {
		return err
	}
	s.endpoint = connect.Endpoint{Address: addresses.dial(primitives.FrontendService), Namespace: c.Namespace, TLS: certs.forClients}
	// Temporal's own worker service is left out: Berth needs none of its scanners, batches or schedules.
	// It must have an address all the same, which nothing dials.
	var services []string
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost("127.0.0.1:0")}
	for service := range addresses {
		services = append(services, string(service))
		hosts[service] = static.SingleLocalHost(addresses.dial(service))
	}
	s.temporal, err = temporal.NewServer(
		temporal.WithConfig(serverConfig(stores, addresses)),
		temporal.ForServices(services),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithTLSConfigFactory(certs),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithLogger(s.log),
	)
	if err != nil {
		return err
	}
	return s.temporal.Start()
}

// stores are the two databases that Temporal needs.
type stores struct {
	main, visibility *config.SQL
	// shards is how many writes the main one takes at once. It is stored there, and so cannot change.
	shards int32
}

func (s *Server) prepareStores(ctx context.Context, c Config) (stores, error) {
	if c.PostgresURL == "" {
		return prepareSQLite(ctx, c.Dir, s.log)
	}
	var err error
	if s.claim, err = claimDatabase(ctx, c.PostgresURL); err != nil {
		return stores{}, err
	}
	return preparePostgres(ctx, c.PostgresURL, s.log)
}

func serverConfig(stores stores, addresses addresses) *config.Config {
	services := map[string]config.Service{}
	for service, address := range addresses {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: int(address.Port()), BindOnIP: address.Addr().String()}}
	}
	frontend := addresses.dial(primitives.FrontendService)
	return &config.Config{
		Global: config.Global{Membership: config.Membership{MaxJoinDuration: time.Minute, BroadcastAddress: loopback.String()}},
		Persistence: config.Persistence{
			DefaultStore:     "main",
			VisibilityStore:  "visibility",
			NumHistoryShards: stores.shards,
			DataStores:       map[string]config.DataStore{"main": {SQL: stores.main}, "visibility": {SQL: stores.visibility}},
		},
		ClusterMetadata: &servercluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]servercluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: frontend},
		Services:            services,
	}
}

// Endpoint returns how to reach the server. It holds the only credentials that do.
func (s *Server) Endpoint() connect.Endpoint { return s.endpoint }

// Failed yields an error if another berthd takes over the database, after which this one must exit.
func (s *Server) Failed() <-chan error {
	if s.claim == nil {
		return nil
	}
	return s.claim.lost
}

// Stop shuts the server down, or gives up waiting when ctx ends. Neither loses anything.
func (s *Server) Stop(ctx context.Context) error {
	s.log.silence()
	stopped := make(chan error, 1)
	go func() {
		defer s.claim.release()
		stopped <- s.temporal.Stop()
	}()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return errors.New("the embedded Temporal server did not stop in time")
	}
}
