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
	"os"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/server/datadir"
	"github.com/berth-run/berth/internal/server/settings"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/version"
)

// shutdownLimit ends a shutdown that hangs, as on a database that is gone. Exiting is always safe.
const shutdownLimit = 20 * time.Second

// daemon is a running berthd. Each step of its start fills in more of it.
type daemon struct {
	flags settings.Flags
	log   *slog.Logger

	dir      *datadir.Dir
	file     settings.File
	listener net.Listener
	tls      *tls.Config
	localURL string

	store      *store.Store
	artifacts  *artifact.Store
	adminToken string
	firstStart bool

	endpoint         connect.Endpoint
	temporal         client.Client
	searchAttributes bool

	control *control.Service
	handler http.Handler

	fail     func(error) // shuts berthd down with an error
	stopping atomic.Bool
	exits    []func()
}

// serve runs berthd until ctx ends. Jobs are not its children, and run on after it.
func serve(parent context.Context, flags settings.Flags) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	d := &daemon{flags: flags, log: newLogger(flags), fail: fail}
	defer d.shutDown()
	d.background(tuneGC)

	err := d.start(ctx)
	if err == nil {
		d.log.Info("berthd is ready", "version", version.String(), "address", d.localURL, "roles", flags.Roles.String(), "data_dir", flags.DataDir)
		d.background(d.greet)
		<-ctx.Done()
	}
	switch {
	case parent.Err() != nil:
		d.log.Info("berthd is stopping; jobs keep running")
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

func (d *daemon) start(ctx context.Context) error {
	// What can be refused comes before what writes.
	for _, step := range []func(context.Context) error{
		d.checkApplyFile, d.loadFile, d.openDataDir, d.bindMain, d.serveProfiler,
		d.openStore, d.openArtifacts, d.startTemporal, d.dialTemporal, d.ensureProjects, d.startNotifications, d.ensureAdmin,
		d.assemble, d.startWorker, d.startWeb,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *daemon) loadFile(context.Context) (err error) {
	d.file, err = settings.LoadFile(d.flags.DataDir)
	return err
}

func (d *daemon) openDataDir(ctx context.Context) (err error) {
	if d.dir, err = datadir.Open(ctx, d.flags.DataDir); err != nil {
		return err
	}
	d.atExit(func() { _ = d.dir.Close() }) // the lock goes with the process anyway
	return nil
}

func (d *daemon) openStore(ctx context.Context) error {
	key, err := d.dir.Key(d.flags.EncryptionKeyFile)
	if err != nil {
		return err
	}
	d.store, err = store.Open(ctx, store.Config{SQLitePath: d.dir.Path("berth.db"), PostgresURL: d.flags.DatabaseURL, Key: key.Bytes})
	switch {
	case errors.Is(err, store.ErrWrongKey) && key.Generated:
		_ = os.Remove(key.Path) // it has sealed nothing, and would only be mistaken for the real one
		return fmt.Errorf("the database has data, but its encryption key is missing: restore %s, or name the key with --encryption-key-file", key.Path)
	case errors.Is(err, store.ErrWrongKey):
		return fmt.Errorf("%s: %w", key.Path, err)
	case err != nil:
		return err
	}
	d.atExit(func() {
		if err := d.store.Close(); err != nil {
			d.log.Warn("close the database", "error", err)
		}
	})
	return nil
}

func (d *daemon) openArtifacts(ctx context.Context) (err error) {
	d.artifacts, err = artifact.Open(ctx, d.store, artifact.Config{
		URL: cmp.Or(d.flags.ArtifactURL, d.dir.Path("artifacts")), Limit: int64(d.flags.ArtifactLimit),
		// With both of these outside it, other processes can join at any time, each with a data folder of its own.
		Unshared:    d.flags.ArtifactURL == "" && d.flags.DatabaseURL != "" && d.flags.Temporal.Address != "",
		OnLargeSave: new(largeSaves).begin,
	})
	if err == nil {
		d.atExit(func() { _ = d.artifacts.Close() }) // it holds nothing back
	}
	return err
}

// atExit has the shutdown call stop, after whatever is started later.
func (d *daemon) atExit(stop func()) { d.exits = append(d.exits, stop) }

// background runs work until its turn in the shutdown, which waits for it.
func (d *daemon) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	d.atExit(func() {
		cancel()
		<-done
	})
}

func (d *daemon) shutDown() {
	d.stopping.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, stop := range slices.Backward(d.exits) {
			stop()
		}
	}()
	select {
	case <-done:
	case <-time.After(shutdownLimit):
		d.log.Warn("exiting without waiting any longer for a clean stop")
	}
}
