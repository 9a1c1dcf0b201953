package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/spec"
)

// ward has hosts a and b of four GPUs, of which a has some health.
func ward(t *testing.T, health placement.Health) *world {
	w := cluster(t, placement.Fleet{Preemption: true}, 4, 4)
	w.edit("a", func(h *placement.Host) { h.Health = health })
	return w
}

func ignoreDrain(r *placement.Request) {
	r.Shape.IgnoreDrain, r.Shape.Instances = true, []spec.InstanceSelector{{Name: "a"}}
}

func notOnB(r *placement.Request) { r.Shape.Exclude = []spec.InstanceSelector{{Name: "b"}} }

func TestABadBlockGoesOnlyToARunThatIgnoresDrains(t *testing.T) {
	w := ward(t, placement.Health{BadBlocks: []int{1}, Message: "GPU 1: no answer"})
	w.submit("whole", 4, notOnB)
	w.submit("rest", 3, notOnB)
	w.submit("more", 1, notOnB)
	require.Equal(t, []int{0, 2, 3}, w.starts("rest@a").Leases[0].Nodes[0].Blocks)
	why := w.why("whole")
	require.Equal(t, planner.CodeUnavailable, why.Code)
	require.Equal(t, "has 3 of 4 GPUs in service, and the run takes 4 (GPU 1: no answer)", why.Hosts[0].Reason)

	w.finish("rest")
	w.setStatus("a", placement.Unhealthy)
	w.submit("test", 2, ignoreDrain)
	w.submit("second", 2, ignoreDrain)
	w.submit("third", 1, ignoreDrain)
	require.Contains(t, w.starts("test@a", "second@a").Leases[0].Nodes[0].Blocks, 1)
}

func TestNobodyIsPreemptedForABadBlock(t *testing.T) {
	w := ward(t, placement.Health{BadBlocks: []int{0}})
	w.running("low", "a", 1, preemptible)
	w.running("kept", "a", 3)
	w.submit("high", 1, priority(9), notOnB)
	require.Empty(t, w.starts().Evict)
}

func TestAHostOnTrialTakesOneLeaseAtATime(t *testing.T) {
	w := ward(t, placement.Health{OnTrial: true})
	w.submit("first", 1, notOnB)
	w.submit("second", 1, notOnB)
	w.starts("first@a")
	w.starts()
	w.finish("first")
	w.starts("second@a")
}

func TestWithoutDockerAHostTakesOnlyWhatNeedsNoContainer(t *testing.T) {
	w := ward(t, placement.Health{DockerDown: true})
	w.edit("a", func(h *placement.Host) { h.Docker = true })
	w.submit("contained", 1, notOnB, shaped(func(s *placement.Shape) { s.Runtime.Image = "hash" }))
	w.submit("direct", 1, notOnB)
	w.starts("direct@a")
	require.Equal(t, planner.CodeUnavailable, w.why("contained").Code)
}

func TestBeforeAWindowAHostTakesOnlyWhatEndsInTimeOrRetries(t *testing.T) {
	w := ward(t, placement.Health{})
	w.edit("a", func(h *placement.Host) { h.ClosesAt = w.now.Add(time.Hour) })
	w.submit("unbounded", 1)
	w.submit("long", 1, notOnB, lasts(2*time.Hour))
	w.submit("short", 1, notOnB, lasts(time.Minute))
	w.submit("retries", 1, notOnB, preemptible)
	w.starts("unbounded@b", "short@a", "retries@a")
}

func TestAnAvoidedHostComesLast(t *testing.T) {
	w := ward(t, placement.Health{})
	avoid := shaped(func(s *placement.Shape) { s.Avoid = "a" })
	w.submit("first", 4, avoid)
	w.submit("second", 4, avoid)
	w.starts("first@b", "second@a")
}

func TestSeveralMIGSlicesGoOnlyToARunThatNamesThem(t *testing.T) {
	const slice = "A100-MIG-1g.10gb"
	w := ward(t, placement.Health{})
	w.edit("a", func(h *placement.Host) { h.GPUName = slice })
	w.submit("any", 2, notOnB)
	w.submit("named", 2, shaped(func(s *placement.Shape) { s.Groups[0].Resources.GPU.Name = []string{slice} }))
	w.submit("one", 1, notOnB)
	w.starts("named@a", "one@a")
}
