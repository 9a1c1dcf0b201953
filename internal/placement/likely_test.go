package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func inImage(name string) runOption {
	return func(r *placement.Request) { r.Shape.Runtime.Image = name }
}

// dockerCluster is cluster for hosts that have Docker.
func dockerCluster(t testing.TB, f placement.Fleet, gpus ...int) *world {
	w := cluster(t, f, gpus...)
	for _, h := range w.Hosts() {
		w.edit(h.ID, func(h *placement.Host) { h.Docker = true })
	}
	return w
}

func (w *world) pulled(image, host string) {
	w.edit(host, func(h *placement.Host) {
		h.Images = append(h.Images, launch.KeyOfImage(&placement.Runtime{Image: image}, &placement.Fleet{}))
	})
}

func (w *world) likely() (pairs []string) {
	before := w.encoded()
	for _, likely := range planner.LikelyHosts(&w.State, w.now) {
		pairs = append(pairs, likely.Run+"@"+likely.Host)
	}
	require.Equal(w, before, w.encoded())
	return pairs
}

func TestAnImageOnlyBreaksATieBetweenEquallyTightHosts(t *testing.T) {
	w := dockerCluster(t, placement.Fleet{}, 2, 2, 2, 4)
	w.pulled("torch", "c")
	w.pulled("jax", "d")
	w.submit("torch", 2, inImage("torch"))
	w.submit("jax", 2, inImage("jax"))
	w.submit("direct", 2)
	w.starts("torch@c", "jax@a", "direct@b")
}

func TestTheLikelyHostsAreThoseThatComeFreeFirst(t *testing.T) {
	w := dockerCluster(t, placement.Fleet{}, 2, 2, 2, 2, 1, 2)
	for host, lifetime := range map[string]time.Duration{"a": 4 * time.Hour, "b": time.Hour, "c": 3 * time.Hour, "d": 2 * time.Hour} {
		w.running("on-"+host, host, 2, lasts(lifetime))
	}
	w.running("too-small", "e", 1, lasts(time.Minute))
	w.running("service", "f", 2, endless)
	w.submit("first", 2, inImage("torch"))
	require.Equal(t, []string{"first@b", "first@d", "first@c"}, w.likely())

	w.submit("direct", 2, priority(1))
	require.Equal(t, []string{"first@d", "first@c", "first@a"}, w.likely(), "the run ahead takes the first host")
	w.setStatus("d", placement.Draining)
	require.Equal(t, []string{"first@c", "first@a", "first@b"}, w.likely())
}

func TestAReservationLeavesNothingToGuess(t *testing.T) {
	w := dockerCluster(t, placement.Fleet{ReserveAfter: time.Minute}, 2, 2, 2)
	w.running("long", "a", 2, lasts(9*time.Hour))
	w.running("short", "b", 2, lasts(time.Hour))
	w.running("middle", "c", 2, lasts(2*time.Hour))
	w.submit("gang", 2, nodes(2), inImage("torch"))
	w.wait(2 * time.Minute)
	require.Equal(t, []string{"gang@b", "gang@c"}, w.likely())
}

func TestOnlyTheHeadOfTheQueueHasLikelyHosts(t *testing.T) {
	w := dockerCluster(t, placement.Fleet{}, 1)
	w.running("busy", "a", 1)
	require.Empty(t, w.likely())
	for i := range 20 {
		w.submit(fmt.Sprintf("run-%02d", i), 1, inImage(fmt.Sprint(i)))
	}
	likely := w.likely()
	require.Len(t, likely, 16)
	require.Equal(t, "run-15@a", likely[15])
}

func TestWhySaysWhereTheImageIs(t *testing.T) {
	w := dockerCluster(t, placement.Fleet{}, 1, 1)
	w.running("on-a", "a", 1)
	w.running("on-b", "b", 1)
	w.submit("next", 1, inImage("torch"))
	require.NotContains(t, w.why("next").Message, "image")
	w.pulled("torch", "b")
	require.Contains(t, w.why("next").Message, "Its image is already on b.")
}
