package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// withBerth measures a fresh berthd with its default settings. Its tasks queue at priority 1, above any backlog.
func (b *bench) withBerth(localBlocks int, measure func(*trial) error) error {
	options := berthtest.Options{LocalBlocks: localBlocks, Args: b.serverFlags}
	if b.postgres {
		server, err := pgtest.Start(pgtest.Options{Durable: true})
		if err != nil {
			return err
		}
		defer server.Close()
		if options.DatabaseURL, err = server.CreateDatabase(); err != nil {
			return err
		}
	}
	in, err := berthtest.Install(b.binaries, options)
	if err != nil {
		return err
	}
	if err = in.Launch(); err == nil {
		err = measure(newTrial(in, func(name, script string, points int) error {
			task := berthtest.Task(name, script).Queued().With("priority", 1)
			if points > 0 {
				task = task.With("sweep", berthtest.Config{"count": points})
			}
			return in.Call("POST", "runs", task, nil)
		}))
	}
	return errors.Join(err, in.Close())
}

func (b *bench) local() error { return b.withBerth(slots, (*trial).compare) }

// withHosts is withBerth for a fleet of real sshd processes on loopback addresses, with further keys. The one local
// block takes only the runs that name its fleet.
func (b *bench) withHosts(count, gpus int, keys berthtest.Config, measure func(*trial) error) error {
	var hosts []*sshtest.Server
	defer func() {
		for _, host := range hosts {
			host.Close()
		}
	}()
	return b.withBerth(1, func(t *trial) error {
		key, _ := sshtest.NewKey()
		for i := range count {
			dir := t.Path("host-" + strconv.Itoa(i))
			if err := os.Mkdir(dir, 0o700); err != nil {
				return err
			}
			host, err := sshtest.Launch(dir, sshtest.Config{Address: "127.0.0." + strconv.Itoa(i+2), PrivateKey: key, GPUs: gpus})
			if err != nil {
				return err
			}
			hosts = append(hosts, host)
		}
		config := berthtest.SSHFleet("lab", hosts...)
		maps.Copy(config, keys)
		fleet, err := json.Marshal(config)
		if err != nil {
			return err
		}
		path, err := t.WriteFile("fleet.yml", string(fleet))
		if err != nil {
			return err
		}
		if output, err := t.ClientCommand("apply", "-y", "-f", path).CombinedOutput(); err != nil {
			return fmt.Errorf("apply the fleet: %w: %s", err, output)
		}
		t.hosts = hosts
		return measure(t)
	})
}

func (b *bench) ssh() error {
	return b.withHosts(1, 0, berthtest.Config{"blocks": slots}, (*trial).compare)
}

// wide runs 500 jobs at once on 50 hosts.
func (b *bench) wide() error {
	const hosts, jobs = 50, 500
	return b.withHosts(hosts, 0, berthtest.Config{"blocks": jobs / hosts}, func(t *trial) error {
		began := time.Now()
		release, err := t.hold("wide", jobs)
		if err != nil {
			return err
		}
		report(fmt.Sprintf("%d jobs running on %d hosts after", jobs, hosts), "%.1f s", time.Since(began).Seconds())
		if err := t.reportRest("while they run"); err != nil {
			return err
		}
		before, err := usageOf(t.Server.PID())
		if err != nil {
			return err
		}
		began = time.Now()
		for i := range jobs {
			if err := release(i); err != nil {
				return err
			}
		}
		if err := t.awaitNone("active"); err != nil {
			return err
		}
		after, err := usageOf(t.Server.PID())
		if err != nil {
			return err
		}
		report("all of them finished after", "%.1f s, with %.1f s of berthd's CPU time", time.Since(began).Seconds(), (after.cpu - before.cpu).Seconds())
		return t.awaitNone("failed,terminated")
	})
}

// awaitNone waits until no run has one of the statuses.
func (t *trial) awaitNone(statuses string) error {
	var err error
	gone := berthtest.Poll("no run to be "+statuses, func() bool {
		time.Sleep(200 * time.Millisecond)
		var page struct{ Items []struct{} }
		err = t.Call("GET", "runs?limit=1&status="+statuses, nil, &page)
		return err != nil || len(page.Items) == 0
	})
	return errors.Join(err, gone)
}
