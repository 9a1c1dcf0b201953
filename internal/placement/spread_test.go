package placement_test

import (
	"testing"

	"github.com/berth-run/berth/internal/placement"
)

func TestReplicasPreferDifferentHostsAndShareOneIfTheyMust(t *testing.T) {
	for spread, want := range map[bool][]string{true: {"chat@a", "chat@b", "chat@a", "chat@b", "chat@b"}, false: {"chat@a", "chat@a", "chat@b", "chat@b", "chat@b"}} {
		w := cluster(t, placement.Fleet{}, 2, 4)
		for replica := range 5 {
			w.submit("chat", 1, func(r *placement.Request) { r.Key.Replica, r.Shape.Spread = replica, spread })
		}
		w.starts(want...)
	}
}
