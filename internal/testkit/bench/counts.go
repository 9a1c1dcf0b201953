package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// sqliteFiles are the databases whose commits are counted, in the order of the report.
var sqliteFiles = []string{"temporal/main.db", "temporal/visibility.db", "berth.db"}

// tally is what berthd and the machine have done so far.
type tally struct {
	commits []uint32
	forks   uint64
	cpu     time.Duration
}

// counts shows what one short run and one point cost: alone, and among many, where they share the broker's steps.
func (b *bench) counts() error {
	return b.withBerth(slots, func(t *trial) error {
		if err := t.oneByOne("warm", 1); err != nil {
			return err
		}
		before, err := t.tally()
		if err != nil {
			return err
		}
		const alone = 20
		for _, c := range []struct {
			what string
			jobs int
			run  func() error
		}{
			{"a run alone", alone, func() error { return t.oneByOne("alone", alone) }},
			{"a run of a batch", batchJobs, func() error { _, err := t.batch(); return err }},
			{"a point of a sweep", sweepPoints, func() error { _, err := t.sweep(); return err }},
		} {
			if err := c.run(); err != nil {
				return err
			}
			after, err := t.tally()
			if err != nil {
				return err
			}
			jobs := float64(c.jobs)
			each := func(file int) float64 { return float64(after.commits[file]-before.commits[file]) / jobs }
			report(c.what, "%.1f commits of Temporal's, %.1f visibility writes, %.1f commits of Berth's, %.1f forks, %.0f ms of berthd's CPU time",
				each(0), each(1), each(2), float64(after.forks-before.forks)/jobs, 1000*(after.cpu-before.cpu).Seconds()/jobs)
			before = after
		}
		return nil
	})
}

func (t *trial) oneByOne(name string, count int) error {
	for i := range count {
		if err := t.submit(fmt.Sprint(name, "-", i), t.Stamp(berthtest.Started, name)); err != nil {
			return err
		}
		if _, err := t.await(berthtest.Started, name, i+1); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond)
	}
	return nil
}

func (t *trial) tally() (sum tally, err error) {
	time.Sleep(3 * time.Second) // for the last jobs' ends, and for visibility
	for _, name := range sqliteFiles {
		commits, err := commitsOf(t.Path("data", name))
		if sum.commits = append(sum.commits, commits); err != nil {
			return sum, err
		}
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return sum, err
	}
	machine, err := proc.Stat()
	if err != nil {
		return sum, err
	}
	used, err := usageOf(t.Server.PID())
	sum.forks, sum.cpu = machine.ProcessCreated, used.cpu
	return sum, err
}

// commitsOf reads the counter that SQLite raises with each transaction, in the header of its WAL index.
func commitsOf(database string) (uint32, error) {
	index, err := os.Open(database + "-shm")
	if err != nil {
		return 0, fmt.Errorf("counting commits needs SQLite: %w", err)
	}
	defer func() { _ = index.Close() }()
	var header [12]byte
	_, err = io.ReadFull(index, header[:])
	return binary.NativeEndian.Uint32(header[8:]), err
}
