package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// slurm takes the same figures from a one-node Slurm, set to schedule as fast as it can.
func (b *bench) slurm() error {
	if _, err := exec.LookPath("slurmctld"); err != nil || os.Geteuid() != 0 {
		report("skipped", "it needs root, and the packages slurm-wlm and munge")
		return nil
	}
	in, err := berthtest.Install(b.binaries, berthtest.Options{})
	if err != nil {
		return err
	}
	cluster := &slurmCluster{Installation: in}
	if err = cluster.start(); err == nil {
		err = newTrial(in, func(_, script string, points int) error {
			args := []string{"--ntasks=1", "--output=/dev/null", "--wrap", script}
			if points > 0 {
				args = append(args, fmt.Sprint("--array=1-", points))
			}
			_, err := cluster.run("sbatch", args...)
			return err
		}).compare()
	}
	cluster.stop()
	return errors.Join(err, in.Close())
}

type slurmCluster struct {
	*berthtest.Installation
	daemons []*berthtest.Process
}

func (c *slurmCluster) run(program string, args ...string) (string, error) {
	output, err := c.Command(program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (c *slurmCluster) spawn(ready func() error, program string, args ...string) error {
	daemon, err := berthtest.Spawn(c.Command(program, args...), c.Path(program+".log"))
	if err != nil {
		return err
	}
	c.daemons = append(c.daemons, daemon)
	return daemon.AwaitReady(ready)
}

func (c *slurmCluster) start() error {
	if err := c.configure(); err != nil {
		return err
	}
	key, socket := c.Path("munge.key"), c.Path("munge.socket")
	if _, err := c.run("mungekey", "--create", "--keyfile="+key); err != nil {
		return err
	}
	err := c.spawn(func() error { _, err := os.Stat(socket); return err }, "munged", "--foreground", "--force", "--num-threads=10",
		"--key-file="+key, "--socket="+socket, "--pid-file="+c.Path("munge.pid"), "--seed-file="+c.Path("munge.seed"))
	if err != nil {
		return err
	}
	if err := c.spawn(func() error { _, err := c.run("sinfo"); return err }, "slurmctld", "-D", "-c"); err != nil {
		return err
	}
	return c.spawn(func() error {
		state, err := c.run("sinfo", "--noheader", "--format=%T")
		if err == nil && state != "idle" {
			err = errors.New("the node is " + state)
		}
		return err
	}, "slurmd", "-D")
}

func (c *slurmCluster) configure() error {
	node, err := os.Hostname()
	if err != nil {
		return err
	}
	node, _, _ = strings.Cut(node, ".")
	lines := []string{
		// The two settings that make Slurm quickest: no batching of its scheduler, and an epilog, whose end triggers a pass.
		"SchedulerParameters=batch_sched_delay=0,sched_min_interval=0", "Epilog=/bin/true",
		"ClusterName=berth", "SlurmUser=root", "SlurmctldHost=" + node + "(127.0.0.1)", "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
		"AuthInfo=socket=" + c.Path("munge.socket"), "StateSaveLocation=" + c.Dir, "SlurmdSpoolDir=" + c.Dir,
		"SlurmctldPidFile=" + c.Path("controller.pid"), "SlurmdPidFile=" + c.Path("node.pid"), "MailProg=/bin/true",
		"ProctrackType=proctrack/pgid", "TaskPlugin=task/none", "SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU",
		"SlurmdParameters=config_overrides", fmt.Sprintf("NodeName=%s NodeAddr=127.0.0.1 CPUs=%d", node, slots),
		"PartitionName=all Nodes=ALL Default=YES",
	}
	for _, setting := range []string{"SlurmctldPort", "SlurmdPort"} {
		address, err := berthtest.FreeAddress()
		if err != nil {
			return err
		}
		_, port, _ := net.SplitHostPort(address)
		lines = append(lines, setting+"="+port)
	}
	path, err := c.WriteFile("slurm.conf", strings.Join(lines, "\n")+"\n")
	c.Options.Env = append(c.Options.Env, "SLURM_CONF="+path)
	return err
}

func (c *slurmCluster) stop() {
	if len(c.daemons) == 3 {
		_, _ = c.run("scancel", "--user=root") // if it fails, the wait below says so
		if err := berthtest.Poll("Slurm's jobs to end", func() bool { jobs, _ := c.run("squeue", "--noheader"); return jobs == "" }); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	for _, daemon := range c.daemons {
		daemon.Kill()
	}
}
