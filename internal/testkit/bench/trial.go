package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

const (
	slots       = 8
	starts      = 9
	batchJobs   = 150
	handOffs    = 40
	sweepPoints = 400
)

// trial drives one scheduler. Times come from the jobs' own stamps, so they mean the same for any.
type trial struct {
	*berthtest.Installation
	submitMany submitter
	random     *rand.Rand
	// hosts are those of the fleet lab, if there is one.
	hosts []*sshtest.Server
}

// submitter submits a sweep or a job array of so many points, or with 0 a single job.
type submitter func(name, script string, points int) error

func (t *trial) submit(name, script string) error { return t.submitMany(name, script, 0) }

func newTrial(in *berthtest.Installation, submit submitter) *trial {
	return &trial{Installation: in, submitMany: submit, random: rand.New(rand.NewPCG(1, 1))}
}

// await waits for that many stamps, looking seldom enough not to compete with what it measures.
func (t *trial) await(kind berthtest.EventKind, prefix string, count int) ([]berthtest.Event, error) {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if events := t.Events(kind, prefix); len(events) >= count {
			return events, nil
		}
	}
	return nil, fmt.Errorf("only %d of %d %s jobs left their stamp", len(t.Events(kind, prefix)), count, prefix)
}

// compare takes the four figures by which Berth and Slurm are compared.
func (t *trial) compare() error {
	delays, err := t.submitToStart()
	if err != nil {
		return err
	}
	report("submit to start", "%s", delays)
	took, err := t.batch()
	if err != nil {
		return err
	}
	report(fmt.Sprintf("a batch of %d short jobs", batchJobs), "%.2f s, %.1f jobs a second", took.Seconds(), batchJobs/took.Seconds())
	time.Sleep(time.Second)
	if took, err = t.sweep(); err != nil {
		return err
	}
	report(fmt.Sprintf("a sweep of %d short points", sweepPoints), "%.2f s", took.Seconds())
	return t.reportHandOff("hand-off")
}

func (t *trial) sweep() (time.Duration, error) {
	began := time.Now()
	if err := t.submitMany("points", t.Stamp(berthtest.Started, "point"), sweepPoints); err != nil {
		return 0, err
	}
	return t.untilAllStarted(began, "point", sweepPoints)
}

// untilAllStarted is the time from began until the last of so many jobs has started.
func (t *trial) untilAllStarted(began time.Time, prefix string, count int) (time.Duration, error) {
	events, err := t.await(berthtest.Started, prefix, count)
	if err != nil {
		return 0, err
	}
	return events[count-1].At.Sub(began), nil
}

func (t *trial) submitToStart() (sample, error) {
	var delays sample
	for i := range starts + 1 {
		time.Sleep(100*time.Millisecond + time.Duration(t.random.Int64N(int64(500*time.Millisecond))))
		began := time.Now()
		if err := t.submit("idle-"+strconv.Itoa(i), t.Stamp(berthtest.Started, "idle")); err != nil {
			return nil, err
		}
		events, err := t.await(berthtest.Started, "idle", i+1)
		if err != nil {
			return nil, err
		}
		delays = append(delays, events[i].At.Sub(began))
	}
	return delays[1:], nil // the first warms up
}

func (t *trial) batch() (time.Duration, error) {
	began := time.Now()
	for i := range batchJobs {
		if err := t.submit("batch-"+strconv.Itoa(i), t.Stamp(berthtest.Started, "batch")); err != nil {
			return 0, err
		}
	}
	return t.untilAllStarted(began, "batch", batchJobs)
}

// hold starts jobs that cost nothing while they wait, and returns a function that ends the one of a number.
func (t *trial) hold(name string, count int) (release func(int) error, err error) {
	gate := func(i int) string { return t.Path(name + "-" + strconv.Itoa(i) + ".fifo") }
	for i := range count {
		if err := syscall.Mkfifo(gate(i), 0o600); err != nil {
			return nil, err
		}
		script := fmt.Sprintf("%s; read line < '%s'; %s", t.Stamp(berthtest.Started, name), gate(i), t.Stamp(berthtest.Ended, name))
		if err := t.submit(name+"-"+strconv.Itoa(i), script); err != nil {
			return nil, err
		}
	}
	_, err = t.await(berthtest.Started, name, count)
	return func(i int) error { return os.WriteFile(gate(i), []byte("\n"), 0o600) }, err
}

// reportHandOff fills every slot and measures the hand-off through one of them.
func (t *trial) reportHandOff(what string) error {
	release, err := t.hold("hold", slots)
	if err != nil {
		return err
	}
	gaps, _, err := t.handOff("next", func() error { return release(0) })
	if err != nil {
		return err
	}
	report(what, "%s", gaps)
	return nil
}

// handOff queues a chain of jobs behind full slots, frees one slot, and returns the gaps from each job's
// last instruction to the next one's first. The chain's last job holds the slot until refree is called.
func (t *trial) handOff(name string, free func() error) (gaps sample, refree func() error, err error) {
	gate := t.Path(name + ".fifo")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		return nil, nil, err
	}
	for i := range handOffs + 1 {
		work := fmt.Sprintf("sleep %.3f", 0.15*t.random.Float64())
		if i == handOffs {
			work = "read line < '" + gate + "'"
		}
		script := t.Stamp(berthtest.Started, name) + "; " + work + "; " + t.Stamp(berthtest.Ended, name)
		if err := t.submit(name+"-"+strconv.Itoa(i), script); err != nil {
			return nil, nil, err
		}
	}
	time.Sleep(2 * time.Second)
	if err := free(); err != nil {
		return nil, nil, err
	}
	started, err := t.await(berthtest.Started, name, handOffs+1)
	if err != nil {
		return nil, nil, err
	}
	for i, ended := range t.Events(berthtest.Ended, name) {
		gaps = append(gaps, started[i+1].At.Sub(ended.At))
	}
	if slices.Min(gaps) <= 0 {
		return nil, nil, errors.New("two jobs shared the free slot")
	}
	return gaps, func() error { return os.WriteFile(gate, []byte("\n"), 0o600) }, nil
}

type sample []time.Duration

func (s sample) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s sample) String() string {
	return fmt.Sprintf("median %.1f ms, 90th percentile %.1f ms", 1000*s.quantile(0.5).Seconds(), 1000*s.quantile(0.9).Seconds())
}
