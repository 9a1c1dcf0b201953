package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestFaultsBreakGPUsAndDocker(t *testing.T) {
	t.Parallel()
	s := newStorm(t, berthtest.Start(t, berthtest.Options{Args: []string{"--health-interval", "1s"}}))
	s.harmsJobs, s.onlyInterruptions = true, true
	s.useDocker(dockertest.Start(t, dockertest.Config{}))
	s.applied()

	// A fault lasts at least until a check has seen it. One that no check sees is the job's own.
	outlast := func(host int, seen func(api.Health) bool) {
		s.Until("a finding", func() bool { return seen(s.instances()[host].Health) })
		time.Sleep(s.upTo(2 * time.Second))
	}
	var containers []string
	for range 2 * *faultRounds {
		for _, fault := range []sshtest.GPUFault{sshtest.GPUOffTheBus, sshtest.GPUWithECCErrors} {
			s.strike("GPU "+string(fault), func() {
				host, gpu := s.random.IntN(stormHosts), s.random.IntN(stormGPUs)
				require.NoError(t, s.hosts[host].BreakGPU(gpu, fault))
				outlast(host, func(h api.Health) bool {
					return slices.Contains(h.BadBlocks, gpu) && strings.Contains(h.Message, "ECC") == (fault == sshtest.GPUWithECCErrors)
				})
				require.NoError(t, s.hosts[host].MendGPU(gpu))
				if fault == sshtest.GPUWithECCErrors {
					s.CLI("fleet", "undrain", s.name, s.instances()[host].Name, "--gpu", fmt.Sprint(gpu))
				}
			})
		}
		s.strike("Docker", func() {
			host := s.random.IntN(stormHosts)
			contained := func() {
				name := fmt.Sprint("container-", len(containers))
				containers = append(containers, name)
				s.insist(berthtest.Task(name, "sleep 0.5").With("image", dockertest.Image).GPUs(0).With("priority", 100).
					With("retry", "no-capacity").With("instances", []string{s.instances()[host].Name}))
			}
			contained()
			time.Sleep(s.upTo(time.Second))
			s.mark(host, "docker-down", "")
			contained()
			outlast(host, func(h api.Health) bool { return strings.Contains(h.Message, "Docker is down") })
			s.unmark(host, "docker-down")
		})
	}
	for _, name := range containers {
		s.Reach(name, api.RunDone)
		s.CLI("delete", "-y", name) // settle counts only its own
	}
	s.settle()
	for host := range stormHosts {
		s.awaitHealth(host, api.Healthy)
	}
}
