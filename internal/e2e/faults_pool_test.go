package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// A guest project joins and leaves a pool again and again, while both projects keep the shared fleet busy and berthd is killed.
func TestFaultsJoinAndLeaveAPool(t *testing.T) {
	t.Parallel()
	s := newStorm(t, berthtest.Start(t, berthtest.Options{}))
	s.applied()
	s.API(http.MethodPost, "/api/v1/projects", api.ProjectRequest{Name: "guest"}, nil)
	guest := s.Client
	guest.Project = "guest"
	applyPool := func(projects ...string) {
		s.API(http.MethodPost, "/api/v1/pools", berthtest.Config{
			"type": "pool", "name": "campus", "fleets": []string{"main/lab"}, "projects": projects, "shared_login": true,
		}, nil)
	}
	var guests []string
	for round := range *faultKills {
		s.strike("pool", func() {
			applyPool("main", "guest")
			for range 3 {
				run := &stormRun{name: fmt.Sprint("guest-", len(guests)), nodes: 1 + s.random.IntN(2), attempts: 1}
				task := s.task(run, s.upTo(time.Second)).With("fleets", []string{"main/lab"})
				s.runs, guests = s.runs[:len(s.runs)-1], append(guests, run.name)
				require.NoError(t, guest.Call(http.MethodPost, "runs", task, nil))
			}
			time.Sleep(s.upTo(500 * time.Millisecond))
			if round%2 == 0 {
				applyPool("main")
			} else {
				s.API(http.MethodDelete, "/api/v1/pools/campus", nil, nil)
			}
			time.Sleep(s.upTo(50 * time.Millisecond))
			s.Restart()
		})
	}
	applyPool("main", "guest")
	for _, name := range guests {
		var run api.Run
		s.Until(name+" to end", func() bool { return guest.Call(http.MethodGet, "runs/"+name, nil, &run) == nil && run.Status.Final() })
		require.Equal(t, "done after 1", fmt.Sprint(run.Status, " after ", run.Attempt), "%s: %s", name, run.Message)
	}
	s.API(http.MethodDelete, "/api/v1/pools/campus", nil, nil)
	s.settle()
}
