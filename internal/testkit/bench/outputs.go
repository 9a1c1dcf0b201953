package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// transfers is how many times Berth and tar each move the files, in turn.
const transfers = 3

// outputs needs 15 GB of free disk.
func (b *bench) outputs() error { return b.collect(5, 1<<30) }

func (b *bench) smallOutputs() error { return b.collect(100_000, 4<<10) }

// collect compares the collection of a job's outputs with tar over ssh, from the same host to the same disk.
func (b *bench) collect(files int, size int64) error {
	return b.withHosts(1, 0, nil, func(t *trial) error {
		folder := filepath.Join(t.hosts[0].Home, "work")
		if err := fillFolder(folder, files, size); err != nil {
			return err
		}
		before, err := usageOf(t.Server.PID())
		if err != nil {
			return err
		}
		var berth, tar []time.Duration
		for round := range transfers {
			took, err := t.timeTar(t.hosts[0], folder)
			if err != nil {
				return err
			}
			tar = append(tar, took)
			if took, err = t.timeCollection("outputs-"+strconv.Itoa(round), folder); err != nil {
				return err
			}
			berth = append(berth, took)
		}
		after, err := usageOf(t.Server.PID())
		slices.Sort(tar)
		slices.Sort(berth)
		describe := func(what string, times []time.Duration) {
			median := times[transfers/2].Seconds()
			report(fmt.Sprintf("%d files of %d KB, by %s", files, size>>10, what), "%.2f s (%.2f to %.2f), %.0f MB/s",
				median, times[0].Seconds(), times[transfers-1].Seconds(), float64(int64(files)*size>>20)/median)
		}
		describe("tar", tar)
		describe("Berth", berth)
		report("Berth's speed against tar's", "%.0f%%", 100*tar[transfers/2].Seconds()/berth[transfers/2].Seconds())
		report("berthd's memory", "%d MB before, peak %d MB", before.resident>>20, after.peak>>20)
		return err
	})
}

// fillFolder writes files that do not compress, a thousand to a folder.
func fillFolder(folder string, files int, size int64) error {
	random := rand.NewChaCha8([32]byte{})
	for i := range files {
		name := filepath.Join(folder, strconv.Itoa(i/1000), strconv.Itoa(i))
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		file, err := os.Create(name)
		if err != nil {
			return err
		}
		_, err = io.CopyN(file, random, size)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) timeTar(host *sshtest.Server, folder string) (time.Duration, error) {
	copied := t.Path("copied")
	if err := os.Mkdir(copied, 0o700); err != nil {
		return 0, err
	}
	cmd := t.Command("bash", "-o", "pipefail", "-c",
		`ssh -F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i "$1" -p "$2" "$3" tar -cf - -C "$4" . | tar -xf - -C "$5"`,
		"bash", host.KeyFile, strconv.Itoa(host.Port), host.User+"@"+host.Address, folder, copied)
	syscall.Sync() // so that nobody pays for what was written before
	began := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("tar over ssh: %w: %s", err, output)
	}
	took := time.Since(began)
	return took, os.RemoveAll(copied)
}

// timeCollection counts from the submission of a job that does nothing until its run is final.
func (t *trial) timeCollection(name, folder string) (time.Duration, error) {
	syscall.Sync()
	began := time.Now()
	var run api.Run
	task := berthtest.Task(name, "true").With("fleets", []string{"lab"}).With("working_dir", folder).With("outputs", []string{"."})
	err := t.Call("POST", "runs", task, &run)
	ended := berthtest.Poll(name, func() bool {
		if err == nil {
			err = t.Call("GET", "runs/"+name, nil, &run)
		}
		return err != nil || run.Status.Final()
	})
	took := time.Since(began)
	if err := errors.Join(err, ended); err != nil {
		return 0, err
	}
	blobs := filepath.Join(t.DataDir(), "artifacts", run.ID)
	if _, err := os.Stat(blobs); err != nil || run.Status != api.RunDone || run.OutputsError != "" {
		return 0, fmt.Errorf("%s is %s, without its outputs: %s %s", name, run.Status, run.Message, run.OutputsError)
	}
	if err := t.Call("DELETE", "runs/"+name, nil, nil); err != nil {
		return 0, err
	}
	return took, berthtest.Poll("its files to be deleted", func() bool {
		_, err := os.Stat(blobs)
		return err != nil
	})
}
