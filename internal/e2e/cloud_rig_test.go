package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

// tenant is one project of a berthd that several scenarios share.
type tenant struct {
	*berthtest.Rig
	t *testing.T
	// cloud is the project's backend, if it has one.
	cloud *cloudtest.Cloud
}

func tenantOf(t *testing.T, r *berthtest.Rig, project string) tenant {
	view := r.For(t).User(r.Token)
	view.Project = project
	return tenant{Rig: view, t: t}
}

// sideBySide runs a subtest for each name, four at a time. They mostly wait, so t.Parallel's limit would only slow them.
func sideBySide[T any](t *testing.T, cases map[string]T, run func(t *testing.T, name string, c T)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, 4)
	for name, c := range cases {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { run(t, name, c) })
		})
	}
	all.Wait()
}

func serverYML(t *testing.T, backends map[string][]cloud.Config, hooks ...berthtest.Config) string {
	projects := []berthtest.Config{}
	for name, configs := range backends {
		projects = append(projects, berthtest.Config{"name": name, "backends": append([]cloud.Config{}, configs...)})
	}
	text, err := json.Marshal(berthtest.Config{"projects": projects, "hooks": append([]berthtest.Config{}, hooks...)})
	require.NoError(t, err)
	return string(text)
}

// cloudFleet gives its machines back as soon as they are idle.
func cloudFleet(nodes string) berthtest.Config {
	return berthtest.Config{"type": "fleet", "name": "cloud", "nodes": nodes, "idle_duration": "0s"}
}

func (p tenant) applyFleet(config berthtest.Config) { p.API(http.MethodPost, "fleets", config, nil) }

func (p tenant) stop(run string) { p.API(http.MethodPost, "runs/"+run+"/stop", nil, nil) }

func (p tenant) instances() []api.Instance {
	return berthtest.Get[api.Fleet](p.Rig, "fleets/cloud").Instances
}

// own makes a name unique among projects, which share their gates and stamps.
func (p tenant) own(name string) string { return p.Project + "-" + name }

// hold submits a task that keeps one GPU until it is released.
func (p tenant) hold(name string) berthtest.Config { return p.HoldTask(p.own(name)).GPUs(1) }

// running waits for a run to start, and returns its first job.
func (p tenant) running(name string) api.Job { return p.Reach(p.own(name), api.RunRunning).Jobs[0] }

func (p tenant) finish(name string) {
	p.Release(p.own(name))
	p.Reach(p.own(name), api.RunDone)
}

// said is the text of the events that match a query.
func (p tenant) said(query string) string {
	var lines []string
	for _, event := range berthtest.Get[api.Page[api.Event]](p.Rig, "events?"+query).Items {
		lines = append(lines, event.Message)
	}
	return strings.Join(lines, "\n")
}

func (p tenant) awaitWhy(run string, code api.WhyCode, words string) (why api.Why) {
	p.t.Helper()
	err := berthtest.Poll("why", func() bool {
		if reply := p.Send(http.MethodGet, "runs/"+run+"/why", nil); reply.Status != http.StatusServiceUnavailable { // a starved broker
			require.Equal(p.t, http.StatusOK, reply.Status, "%s", reply.Body)
			why = api.Why{}
			require.NoError(p.t, json.Unmarshal(reply.Body, &why))
		}
		return why.Code == code && strings.Contains(why.Message, words) || p.Run(run).Status.Final()
	})
	require.NoError(p.t, err, "%+v", why)
	require.Equal(p.t, code, why.Code, "%s %+v", why.Message, p.Run(run))
	return why
}

func (p tenant) awaitInstance(status api.InstanceStatus, words string) (found api.Instance) {
	p.t.Helper()
	var instances []api.Instance
	err := berthtest.Poll("an instance that is "+string(status), func() bool {
		instances = p.instances()
		i := slices.IndexFunc(instances, func(i api.Instance) bool { return i.Status == status && strings.Contains(i.Message, words) })
		if i >= 0 {
			found = instances[i]
		}
		return i >= 0
	})
	require.NoError(p.t, err, "%+v\n%s", instances, p.said(""))
	return found
}

// awaitReturned waits until Berth has no instance, and checks that the provider then bills none of the machines that Berth made.
func (p tenant) awaitReturned(made int) {
	p.t.Helper()
	err := berthtest.Poll("the machines to go", func() bool { return len(p.cloud.History()) >= made && len(p.instances()) == 0 })
	require.NoError(p.t, err, "%+v\n%s", p.instances(), p.said(""))
	require.Empty(p.t, p.cloud.Machines())
	require.Len(p.t, p.cloud.History(), made)
}

func (p tenant) cost(by api.CostGroup) api.Cost {
	return cliJSON[api.Cost](p.t, p.Rig, "cost", "--by", string(by))
}
