package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestEveryRouteHasARule(t *testing.T) {
	r := newRig(t)
	router, unruled := echo.New(), map[string]bool{}
	for _, route := range r.routes {
		if route.Method != echo.RouteNotFound {
			router.Add(route.Method, route.Path, func(echo.Context) error { return nil })
			unruled[route.Method+" "+route.Path] = true
		}
	}
	for _, rule := range rules {
		request := r.nobody().request(rule.line, nil)
		c := router.NewContext(request, httptest.NewRecorder())
		router.Router().Find(request.Method, request.URL.Path, c)
		delete(unruled, request.Method+" "+c.Path())
	}
	assert.Empty(t, unruled, "add these routes to the table of rules")
}

var userNames = map[standing]string{
	anybody: "bystander", signedIn: "outsider", viewer: "viewer", user: "user", owner: "owner", projectAdmin: "project-admin", serverAdmin: "admin",
}

// accessRig has a client of each standing.
type accessRig struct {
	*rig
	clients map[standing]client
}

func newAccessRig(t *testing.T, database storetest.Database) accessRig {
	r := newRigOn(t, database)
	clients := map[standing]client{anybody: r.nobody(), serverAdmin: r.admin}
	for who, role := range map[standing]api.Role{signedIn: "", viewer: api.RoleViewer, user: api.RoleUser, owner: api.RoleUser, projectAdmin: api.RoleAdmin} {
		clients[who] = r.user(userNames[who], role)
	}
	r.user("bystander", "")
	r.admin.must(201, "POST V/projects", `{"name":"elsewhere"}`)
	r.admin.must(200, "PUT V/projects/elsewhere/members/outsider", `{"role":"admin"}`)
	return accessRig{r, clients}
}

var placeholder = regexp.MustCompile(`\{[a-z-]+\}`)

// fill makes whatever a rule's placeholders stand for, afresh, so that no request spoils the next.
func (r accessRig) fill(text string, who standing) string {
	return placeholder.ReplaceAllStringFunc(text, func(word string) string {
		fresh := "new-" + store.NewID()
		data, hash := archive(r.t, "content", []byte("print(1)"))
		switch word {
		case "{secret}":
			r.admin.must(200, "PUT P/secrets/"+fresh, `{"value":"old"}`)
		case "{service}":
			r.admin.must(201, "POST P/runs", "type: service\ncommands: [ls]\nport: 8000\nname: "+fresh)
		case "{personal-secret}":
			r.clients[max(who, user)].must(200, "PUT P/personal-secrets/"+fresh, `{"value":"old"}`)
		case "{volume}":
			require.NoError(r.t, r.store.CreateVolume(r.t.Context(), store.Volume{ID: fresh, Project: "main", Name: fresh}))
		case "{their-service}":
			r.clients[owner].must(201, "POST P/runs", "type: service\ncommands: [ls]\nport: 8000\nname: "+fresh)
		case "{sweep}":
			r.seedSweep(fresh, nil)
		case "{own-run}":
			return decoded[api.Run](r.clients[max(who, user)].must(201, "POST P/runs", task)).ID
		case "{member}":
			r.user(fresh, api.RoleViewer)
		case "{stranger}":
			r.user(fresh, "")
		case "{empty-project}":
			r.admin.must(201, "POST V/projects", `{"name":"`+fresh+`"}`)
			r.admin.must(200, "PUT V/projects/"+fresh+"/members/"+userNames[who], `{"role":"admin"}`)
		case "{own-token}":
			return decoded[api.Token](r.admin.must(201, "POST V/users/"+userNames[who]+"/tokens", "")).ID
		case "{their-token}":
			return decoded[api.Token](r.admin.must(201, "POST V/users/bystander/tokens", "")).ID
		case "{link}":
			owner := r.clients[max(who, signedIn)] // another user's link asks first
			return strings.TrimPrefix(decoded[api.SignInLink](owner.must(201, "POST V/signin-links", "")).Path, "/signin?code=")
		case "{asset}":
			return regexp.MustCompile(`"/assets/([^"]+)"`).FindStringSubmatch(r.nobody().must(200, "GET /signin", "").text)[1]
		case "{self}":
			return userNames[who]
		case "{task}":
			return url.QueryEscape(task)
		case "{archive}":
			return data
		case "{hash}":
			return hash
		}
		return fresh
	})
}

// expectNoEffect sends a request that must be refused, and must neither reach the control service nor change the trail.
func (r accessRig) expectNoEffect(c client, line, body string) reply {
	trail := func() []store.AuditEntry {
		entries, _, err := r.store.AuditTrail(r.t.Context(), store.AuditFilter{Limit: 1})
		require.NoError(r.t, err)
		return entries
	}
	r.control.take()
	before := trail()
	got := c.send(line, body)
	assert.Empty(r.t, r.control.take(), line)
	assert.Equal(r.t, before, trail(), line)
	return got
}

func TestEveryRouteForEveryRole(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newAccessRig(t, database)
		for _, rule := range rules {
			for who := anybody; who <= serverAdmin; who++ {
				line, body := r.fill(rule.line, who), r.fill(rule.body, who)
				if who >= rule.needs {
					got := r.clients[who].with("Origin", r.url).send(line, body)
					assert.Equal(t, rule.status, got.StatusCode, "%s as %s: %.300s", rule.line, userNames[who], got.text)
					continue
				}
				got := r.expectNoEffect(r.clients[who].with("Origin", r.url), line, body)
				switch {
				case who == anybody && got.StatusCode == http.StatusSeeOther:
					assert.True(t, strings.HasPrefix(got.Header.Get("Location"), "/signin"), rule.line)
				case who == anybody:
					assert.Equal(t, 401, got.StatusCode, "%s without a token", rule.line)
				case who == signedIn && (strings.Contains(line, " P/") || strings.Contains(line, " /proxy/") || strings.Contains(line, "project=main")):
					assert.Equal(t, 404, got.StatusCode, "%s as an outsider", rule.line)
				default:
					assert.Equal(t, 403, got.StatusCode, "%s as %s", rule.line, userNames[who])
				}
			}
		}
	})
}

func TestNoOtherSiteCanUseASession(t *testing.T) {
	r := newAccessRig(t, storetest.SQLite(t))
	cookie := r.nobody().with("Cookie", r.admin.browser().header.Get("Cookie"))
	forgers := map[string]client{
		"another site":             cookie.with("Sec-Fetch-Site", "cross-site").with("Origin", "http://other.test"),
		"another port":             cookie.with("Sec-Fetch-Site", "same-site").with("Origin", "http://127.0.0.1:1"),
		"another port, plain HTTP": cookie.with("Origin", "http://127.0.0.1:1"),
		"a sandboxed service":      cookie.with("Origin", "null"),
		"no evidence":              cookie,
	}
	for _, rule := range rules {
		if strings.HasPrefix(rule.line, "GET") || strings.HasPrefix(rule.line, "HEAD") || strings.HasPrefix(rule.line, "OPTIONS") {
			continue
		}
		line, body := r.fill(rule.line, serverAdmin), r.fill(rule.body, serverAdmin)
		for name, forger := range forgers {
			assert.Equal(t, 403, r.expectNoEffect(forger, line, body).StatusCode, "%s from %s", rule.line, name)
		}
	}
	cookie.with("Origin", r.url).must(202, "POST P/runs/theirs/stop", "")
	cookie.with("Sec-Fetch-Site", "same-origin").must(202, "POST P/runs/theirs/stop", "")
	forgers["another site"].must(200, "GET P/runs", "")
	forgers["another site"].with("Upgrade", "websocket").must(403, "GET P/runs", "")
}

func TestAProjectAdminCannotPutCodeIntoAServerAdminsRun(t *testing.T) {
	r := newRig(t)
	r.admin.must(201, "POST P/runs", task+"name: on-local\n")
	c := r.user("project-admin", api.RoleAdmin)
	c.refused(403, "PUT P/runs/on-local", task, "only a server admin")
	c.must(202, "POST P/runs/on-local/stop", "")
}

func TestARunIsNotFoundThroughAnotherProject(t *testing.T) {
	r := newAccessRig(t, storetest.SQLite(t))
	for _, path := range []string{"runs/" + theirsID, "runs/" + theirsID + "/logs", "runs/" + theirsID + "/usage", "events?run=" + theirsID, "fleets/lab"} {
		r.clients[signedIn].must(404, "GET V/projects/elsewhere/"+path, "")
	}
	r.clients[signedIn].must(404, "POST V/projects/elsewhere/runs/"+theirsID+"/stop", "")
	assert.NotContains(t, r.clients[signedIn].must(200, "GET /metrics", "").text, `project="main"`)
	assert.Contains(t, r.clients[viewer].must(200, "GET /metrics", "").text, `berth_blocks{fleet="lab",project="main",state="busy"} 1`)
}

func TestAnOwnerWhoBecomesAViewerLosesTheirRuns(t *testing.T) {
	r := newRig(t)
	r.user("owner", api.RoleViewer).refused(403, "POST P/runs/theirs/stop", "", "needs the role user")
}
