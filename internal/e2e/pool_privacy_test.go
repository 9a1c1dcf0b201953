package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// markedProject is a project of a pool, as its admin sees it. All that the project names or writes has its mark.
type markedProject struct {
	*berthtest.Rig
	t    *testing.T
	mark string
	// private has the texts that no other project may read: its mark, its runs' IDs and its hosts' addresses.
	private []string
	runs    []string
	fleets  []string
}

func newMarkedProject(t *testing.T, admin *berthtest.Rig, project, mark string) *markedProject {
	within := admin.User(admin.Token)
	within.Project = project
	p := &markedProject{Rig: within.AddMember(mark+"-admin", api.RoleAdmin), t: t, mark: mark, private: []string{mark}}
	within.AddMember(mark+"-user", api.RoleUser)
	p.API(http.MethodPut, "secrets/"+mark+"_shared", api.SecretRequest{Value: mark + "-value"}, nil)
	p.API(http.MethodPut, "personal-secrets/"+mark+"_personal", api.SecretRequest{Value: mark + "-own-value"}, nil)
	p.API(http.MethodPut, "policy", fmt.Sprintf(`{type: policy, fair_share: {weights: {%s-user: 2}}, budgets: [{period: day, per_user: true, gpu_hours: 99}]}`, mark), nil)
	p.addFleet(newTestFleet(t, p.Rig, mark+"-fleet", 0), func(c berthtest.Config) berthtest.Config { return c.With("env", []string{"FLEET=" + mark}) })
	return p
}

func (p *markedProject) addFleet(f *testFleet, amend func(berthtest.Config) berthtest.Config) *testFleet {
	f.Apply(amend(f.config()))
	p.fleets = append(p.fleets, f.name)
	for _, host := range f.hosts {
		p.private = append(p.private, host.Address)
	}
	return f
}

// task asks for one GPU of a shared host, and keeps it.
func (p *markedProject) task(name, host string) berthtest.Config {
	return berthtest.Task(p.mark+"-"+name, "echo "+p.mark+` | tee kept; echo '{"by": "`+p.mark+`"}' >"$BERTH_RESULTS"`, p.Gate(p.mark+"-"+name)).GPUs(1).Queued().
		With("instances", []berthtest.Config{{"fleet": "main/lab", "instance": map[string]int{"lab-0": 0, "lab-1": 1}[host]}}).
		With("env", []string{"PLAIN=" + p.mark, "SECRET=${{ secrets." + p.mark + "_shared }}", "OWN=${{ secrets." + p.mark + "_personal }}"}).
		With("tags", berthtest.Config{"team": p.mark, p.mark: "yes"}).With("outputs", []string{"kept"}).With("notify", p.mark)
}

func (p *markedProject) start(config berthtest.Config, status api.RunStatus) {
	p.t.Helper()
	run := p.Submit(config)
	p.private, p.runs = append(p.private, run.ID), append(p.runs, run.Name)
	p.Reach(run.ID, status)
}

// leakReader collects what one project is told, and fails on anything that is private to the other.
type leakReader struct {
	own, other *markedProject
	t          *testing.T
	all        strings.Builder
}

// check leaves out what the request itself has named, which a refusal may quote.
func (r *leakReader) check(source, text string, named ...string) {
	r.t.Helper()
	for _, name := range named {
		text = strings.ReplaceAll(text, name, "")
	}
	r.all.WriteString(text)
	for _, private := range r.other.private {
		if at := strings.Index(text, private); at >= 0 {
			r.t.Errorf("%s shows %s to project %s: …%s…", source, private, r.own.Project, text[max(0, at-150):min(len(text), at+150)])
		}
	}
}

func (r *leakReader) send(method, path string, body any, named ...string) berthtest.Reply {
	r.t.Helper()
	reply := r.own.Send(method, path, body)
	r.check(method+" "+path, fmt.Sprint(reply.Header)+string(reply.Body), named...)
	assert.Less(r.t, reply.Status, 500, "%s %s: %s", method, path, reply.Body)
	return reply
}

// routeQueries are tried on a route beside none.
var routeQueries = map[string][]string{
	"cost":     {"by=user", "by=fleet", "by=project", "by=tag:team", "format=csv", "by=fleet&format=csv"},
	"events":   {"fleet=lab", "fleet=main/lab", "limit=1000"},
	"timeline": {"fleet=lab", "fleet=main/lab"},
	"results":  {"format=csv"},
	"outputs":  {"format=tar"},
	"runs":     {"tag=team", "glob=*"},
}

// readRoutes asks every GET route that the server describes, with the names of both projects in each parameter.
func (r *leakReader) readRoutes() {
	described := berthtest.Get[struct {
		Paths map[string]map[string]json.RawMessage
	}](r.own.Rig, "/api/v1/openapi.json")
	values := func(p *markedProject) map[string][]string {
		return map[string][]string{
			"{project}": {p.Project}, "{run}": p.runs, "{user}": {p.mark + "-admin"}, "{secret}": {p.mark + "_shared", p.mark + "_personal"}, "{path}": {"kept"},
			"{fleet}":  {p.mark + "-fleet", p.Project + "%2F" + p.mark + "-fleet"},
			"{volume}": {"absent"}, // only a cloud has them, and no pool shares a cloud
		}
	}
	own, foreign := values(r.own), values(r.other)
	own["{fleet}"], foreign["{run}"] = append(own["{fleet}"], "main%2Flab"), append(slices.Clone(r.other.runs), r.other.Run(r.other.runs[0]).ID)
	for route, methods := range described.Paths {
		if methods["get"] == nil {
			continue
		}
		for _, path := range expandRoute(route, own) {
			for _, query := range append(routeQueries[route[strings.LastIndex(route, "/")+1:]], "") {
				r.send(http.MethodGet, path+"?"+query, nil)
			}
		}
		for _, parameter := range routeParameter.FindAllString(strings.TrimSuffix(route, "{path}"), -1) {
			for _, value := range foreign[parameter] {
				path := expandRoute(strings.Replace(route, parameter, value, 1), own)[0]
				reply := r.send(http.MethodGet, path, nil, strings.Split(value, "%2F")[strings.Count(value, "%2F")])
				assert.Contains(r.t, []int{http.StatusForbidden, http.StatusNotFound}, reply.Status, path)
			}
		}
	}
}

var routeParameter = regexp.MustCompile(`\{\w+\}`)

func expandRoute(route string, values map[string][]string) (paths []string) {
	parameter := routeParameter.FindString(route)
	if parameter == "" {
		return []string{route}
	}
	if values[parameter] == nil {
		panic("give the test some values for " + parameter)
	}
	for _, value := range values[parameter] {
		paths = append(paths, expandRoute(strings.Replace(route, parameter, value, 1), values)...)
	}
	return paths
}

var pageLink = regexp.MustCompile(`href="(/[^"#]*)`)

// readPages follows the console's links, each of which must work. Of a page's views it takes each value of a parameter once.
func (r *leakReader) readPages() {
	seen := map[string]bool{}
	for queue := []string{"/", "/costs?by=tag&tag=team"}; len(queue) > 0; queue = queue[1:] {
		address, err := url.Parse(queue[0])
		require.NoError(r.t, err)
		views := []string{address.Path}
		for name, value := range address.Query() {
			views = append(views, address.Path+"?"+name+"="+value[0])
		}
		if !slices.ContainsFunc(views, func(view string) bool { return !seen[view] }) || strings.HasPrefix(address.Path, "/assets/") {
			continue
		}
		for _, view := range views {
			seen[view] = true
		}
		reply := r.send(http.MethodGet, queue[0], nil)
		assert.Equal(r.t, http.StatusOK, reply.Status, "the link to %s", queue[0])
		for _, link := range pageLink.FindAllStringSubmatch(string(reply.Body), -1) {
			queue = append(queue, html.UnescapeString(link[1]))
		}
	}
	assert.Subset(r.t, slices.Collect(maps.Keys(seen)), strings.Fields("/queue /fleets /timeline /offers /costs.csv /sharing /secrets /members /audit /tokens /bulk /runs/new"))
}

// readPlans asks about runs that wait, that never fit, and that name the other project's own fleet.
func (r *leakReader) readPlans() {
	hidden := r.other.mark + "-fleet"
	for _, rest := range []string{
		"resources: {gpu: 1}", "resources: {gpu: 2}\npreemptible: true", "resources: {gpu: 64}", "nodes: 2", "resources: {gpu: 0}", "fleets: [main/lab]",
		"fleets: [" + hidden + "]", "fleets: [" + r.other.Project + "/" + hidden + "]", "instances: [" + hidden + "-0]",
	} {
		text := "type: task\ncommands: [ls]\nretry: no-capacity\n" + rest + "\n"
		var named []string
		if strings.Contains(rest, hidden) {
			named = []string{hidden}
			var plan api.Plan
			require.NoError(r.t, json.Unmarshal(r.send(http.MethodPost, "plan", text, hidden).Body, &plan))
			assert.Empty(r.t, plan.Instances, rest)
		}
		r.send(http.MethodPost, "plan", text, named...)
		r.send(http.MethodPost, "offers", text, named...)
		reply, err := r.own.Do(berthtest.Request{
			Method: http.MethodPost, Path: "/runs/new/plan", Body: "yaml=" + url.QueryEscape(text), Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
		})
		require.NoError(r.t, err)
		require.Equal(r.t, http.StatusOK, reply.Status)
		r.check("the form's plan with "+rest, string(reply.Body), named...)
	}
}

// rawInbox keeps the bodies of notifications, by the path that they were sent to.
type rawInbox struct {
	mu     sync.Mutex
	bodies map[string]string
}

func (p *rawInbox) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // one that is cut short is sent again
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bodies[request.URL.Path] += string(body)
}

func (p *rawInbox) to(mark string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bodies["/"+mark]
}

func TestAPoolShowsNothingOfAnotherProject(t *testing.T) {
	t.Parallel()
	notified := &rawInbox{bodies: map[string]string{}}
	receiver := httptest.NewServer(notified)
	t.Cleanup(receiver.Close)
	const project = "  - {name: %s, notifications: [{name: %[2]s, url: '%[3]s/%[2]s', events: [run_done, run_failed, host_unhealthy, budget]}]}\n"
	admin := berthtest.Start(t, berthtest.Options{
		Args:      []string{"--health-interval", "1s", "--lost-after", "3s"},
		ServerYML: "projects:\n" + fmt.Sprintf(project, "main", "ownermark", receiver.URL) + fmt.Sprintf(project, "vision", "guestmark", receiver.URL),
	})
	owner, guest := newMarkedProject(t, admin, "main", "ownermark"), newMarkedProject(t, admin, "vision", "guestmark")
	lab := owner.addFleet(newTestFleet(t, owner.Rig, "lab", 3, 2), func(c berthtest.Config) berthtest.Config {
		return c.With("health_check", countChecks+" # ownermark").With("reserve_after", "1s")
	})
	admin.API(http.MethodPost, "/api/v1/pools", `{type: pool, name: campus, fleets: [main/lab], projects: [{name: main, gpus: 8}, {name: vision, gpus: 3}], shared_login: true}`, nil)

	// Each project has runs that have ended, run and wait. One of the guest's borrows, and is interrupted for the owner's.
	for _, p := range []*markedProject{owner, guest} {
		p.Release(p.mark + "-sweep")
		p.start(p.task("sweep", "lab-0").With("sweep", berthtest.Config{"grid": berthtest.Config{p.mark: []string{p.mark}}}), api.RunDone)
		p.start(p.task("running", "lab-0"), api.RunRunning)
	}
	guest.start(guest.task("drained", "lab-1"), api.RunRunning)
	guest.start(guest.task("lost", "lab-1").With("outputs", []string{}).With("checkpoint", berthtest.Config{"path": "kept"}).With("retry", "always"), api.RunRunning)
	guest.start(guest.task("borrower", "lab-0").With("retry", "always"), api.RunRunning)
	require.True(t, berthtest.Get[api.Why](guest.Rig, "runs/guestmark-borrower/why").Borrowing)
	owner.start(owner.task("reclaiming", "lab-0"), api.RunRunning)
	owner.start(owner.task("reserving", "lab-0").GPUs(3), api.RunPending)
	guest.Until("the owner's reservation", func() bool { return len(berthtest.Get[api.Queue](guest.Rig, "queue").Holds) > 0 })

	// A host fails its owner's check, and has a GPU drained under one of the guest's runs.
	lab.mark(1, "sick", "ownermark has not mounted its disk")
	lab.awaitHealth(1, api.Unhealthy)
	owner.API(http.MethodPost, "fleets/lab/drain", api.InstanceRequest{Instance: "lab-1", GPU: &guest.Run("guestmark-drained").Jobs[0].Blocks[0], Evict: true}, nil)
	guest.Reach("guestmark-drained", api.RunFailed, api.RunTerminated)
	guest.start(guest.task("waiting", "lab-1"), api.RunPending)
	readers := []*leakReader{{own: guest, other: owner, t: t}, {own: owner, other: guest, t: t}}
	for _, r := range readers {
		r.readPlans()
		r.send(http.MethodGet, "runs/guestmark-waiting/why", nil, "guestmark-waiting")
		r.send(http.MethodGet, "fleets", nil)
	}

	// Then it stops answering, under another.
	lab.hosts[1].Stop()
	guest.Until("the loss of a job and its checkpoint", func() bool {
		return strings.Contains(string(guest.Send(http.MethodGet, "events?run=guestmark-lost", nil).Body), "was not saved")
	})
	guest.Until("the notifications", func() bool {
		return strings.Contains(notified.to("guestmark"), "guestmark-drained") && strings.Contains(notified.to("ownermark"), "main/lab-1")
	})
	readers[1].send(http.MethodDelete, "fleets/lab?instance=0", nil)
	for _, r := range readers {
		r.readRoutes()
		r.readPages()
		r.check("a notification", notified.to(r.own.mark))
		// Each has read its own, and the little that it may of the other.
		for _, text := range append(r.own.private, api.RunOf(r.other.Project)) {
			assert.True(t, strings.Contains(r.all.String(), text), "project %s was never shown %s", r.own.Project, text)
		}
		metrics := string(r.send(http.MethodGet, "/metrics", nil).Body)
		assert.NotContains(t, metrics, `project="`+r.other.Project+`"`)
		assert.Equal(t, r.own == owner, strings.Contains(metrics, `fleet="lab"`))
	}

	// Only the owner's admins change a shared fleet.
	for name, refusal := range map[string]int{"main/lab": http.StatusForbidden, "lab": http.StatusNotFound} {
		path := "fleets/" + url.PathEscape(name)
		assert.Equal(t, refusal, readers[0].send(http.MethodDelete, path, nil).Status, name)
		for _, action := range []string{"drain", "undrain", "trust", "accept"} {
			assert.Equal(t, refusal, readers[0].send(http.MethodPost, path+"/"+action, api.InstanceRequest{Instance: "lab-0"}).Status, "%s %s", action, name)
		}
	}
	assert.Equal(t, http.StatusBadRequest, guest.Send(http.MethodPost, "fleets", "type: fleet\nname: main/lab\nnodes: 0..1\n").Status)
	assert.False(t, lab.instances()[0].Drained)
}
