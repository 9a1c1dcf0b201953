package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// drainTime is how long requests in flight have at a shutdown. Streams take all of it, and their clients reconnect.
const drainTime = time.Second

// listen binds before anything slow is done, so that a taken port fails at once. Whoever connects
// meanwhile waits in the backlog.
func (d *daemon) listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use by another program: choose another address with %s", address, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	d.atExit(func() { _ = listener.Close() })
	return listener, nil
}

func (d *daemon) bindMain(context.Context) (err error) {
	scheme := "http"
	if d.flags.TLSCertFile != "" {
		certificate := &certificateFiles{cert: d.flags.TLSCertFile, key: d.flags.TLSKeyFile, log: d.log}
		if _, err := certificate.get(nil); err != nil {
			return fmt.Errorf("read --tls-cert-file and --tls-key-file: %w", err)
		}
		scheme, d.tls = "https", &tls.Config{GetCertificate: certificate.get, MinVersion: tls.VersionTLS12}
	}
	if d.listener, err = d.listen("--listen", d.flags.Listen); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(d.flags.Listen) // checked with the flags
	bound := d.listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	d.localURL = scheme + "://" + net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if domain := d.flags.ServiceDomain; bound.IP.IsUnspecified() && d.flags.PublicURL == "" && domain != "" && domain != "localhost" {
		d.log.Warn("services' pages will send browsers to " + d.localURL + " to sign in: set --public-url")
	}
	if d.tls == nil && d.flags.PublicURL == "" && d.flags.Roles.Web && !bound.IP.IsLoopback() {
		d.log.Warn("tokens cross the network unencrypted: set --tls-cert-file, or --public-url behind a proxy that has TLS")
	}
	return nil
}

// publicURL is where users reach berthd.
func (d *daemon) publicURL() string { return cmp.Or(d.flags.PublicURL, d.localURL) }

// serveHTTP sets no timeout on bodies: uploads, logs and shells last as long as they last.
func (d *daemon) serveHTTP(listener net.Listener, handler http.Handler, tlsConfig *tls.Config) (stop func()) {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(d.log.Handler(), slog.LevelInfo),
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.fail(fmt.Errorf("serve on %s: %w", listener.Addr(), err))
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}

func (d *daemon) serveProfiler(context.Context) error {
	if d.flags.DebugListen == "" {
		return nil
	}
	listener, err := d.listen("--debug-listen", d.flags.DebugListen)
	if err != nil {
		return err
	}
	mux := http.NewServeMux() // without pprof.Cmdline, since flags may hold secrets
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	d.atExit(d.serveHTTP(listener, mux, nil))
	return nil
}

// certificateFiles picks up a renewed certificate without a restart.
type certificateFiles struct {
	cert, key string
	log       *slog.Logger

	mutex    sync.Mutex
	modified [2]time.Time
	current  *tls.Certificate
}

func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	modified := [2]time.Time{modTime(c.cert), modTime(c.key)}
	if c.current != nil && modified == c.modified {
		return c.current, nil
	}
	c.modified = modified
	switch pair, err := tls.LoadX509KeyPair(c.cert, c.key); {
	case err == nil:
		c.current = &pair
	case c.current == nil:
		return nil, err
	default: // perhaps only one of the two files has been replaced so far
		c.log.Warn("keeping the old TLS certificate", "error", err)
	}
	return c.current, nil
}

func modTime(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
