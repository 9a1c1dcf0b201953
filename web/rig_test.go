package web

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }

const (
	adminToken = "an-admin-token-for-tests"
	task       = "type: task\ncommands: [ls]\n"
	// The run named theirs is running, and belongs to the user named owner.
	theirsID    = "1000000000000001"
	uploadLimit = 2 << 20
)

// rig is the real handler on a real store and a loopback port. Each reply is checked against the OpenAPI description.
type rig struct {
	t        testing.TB
	database storetest.Database
	store    *store.Store
	control  *recordingControl
	routes   []*echo.Route
	url      string
	admin    client
}

func newRig(t testing.TB) *rig { return newRigOn(t, storetest.SQLite(t)) }

func newRigOn(t testing.TB, database storetest.Database) *rig {
	r := &rig{t: t, database: database, store: database.Open(t)}
	r.control = &recordingControl{store: r.store}
	require.NoError(t, r.store.EnsureAdmin(t.Context(), adminToken))
	database.Seed(t, storetest.Rows{
		Fleets: []store.Fleet{{Name: "lab", Version: 1}},
		Instances: []store.Instance{{ID: "lab-0", Fleet: "lab", Blocks: 2, Facts: store.JSON[host.Facts]{V: host.Facts{
			CPUs: 8, MemoryMiB: 65536, GPUs: []host.GPU{{Name: "H100", MemoryGB: 80}, {Name: "H100", MemoryGB: 80}},
		}}}},
		Runs:    []store.Run{{ID: theirsID, Name: "theirs", User: "owner", Status: api.RunRunning, Attempt: 1}},
		Jobs:    []store.Job{{ID: "job-1", RunID: theirsID, InstanceID: "lab-0", Blocks: store.JSON[[]int]{V: []int{1}}, GPUs: 1}},
		Samples: []store.UsageSample{{JobID: "job-1", SampledAt: store.Now(), GPUs: store.JSON[[]store.GPUSample]{V: []store.GPUSample{{}}}}},
	})
	handler, err := New(Config{
		Store: r.store, Control: r.control, Outputs: keptFiles, MaxUploadBytes: uploadLimit,
		TemporalEnv: api.TemporalEnv{Address: "127.0.0.1:7233", Namespace: "berth"},
		TemporalUI: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			_ = json.NewEncoder(w).Encode(request.Header) // shows what Temporal UI is given
		}),
	})
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	r.routes, r.url = handler.(*echo.Echo).Routes(), server.URL
	r.admin = r.withToken(adminToken)
	return r
}

// client sends requests with the same headers.
type client struct {
	*rig
	header http.Header
}

func (r *rig) nobody() client { return client{rig: r, header: http.Header{}} }

func (r *rig) withToken(token string) client {
	return r.nobody().with("Authorization", "Bearer "+token)
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// user creates a user, who is in no project if the role is empty.
func (r *rig) user(name string, role api.Role) client {
	created := decoded[api.User](r.admin.must(201, "POST V/users", `{"name":"`+name+`"}`))
	if role != "" {
		r.admin.must(200, "PUT P/members/"+name, `{"role":"`+string(role)+`"}`)
	}
	return r.withToken(created.Token)
}

// browser signs in by a link, and returns a client that has only the cookie.
func (c client) browser() client {
	link := decoded[api.SignInLink](c.must(201, "POST V/signin-links", ""))
	cookie := c.nobody().must(303, "GET "+link.Path, "").Cookies()[0]
	return c.nobody().with("Cookie", cookie.Name+"="+cookie.Value).with("Sec-Fetch-Site", "same-origin")
}

type reply struct {
	*http.Response
	t    testing.TB
	text string
}

var prefixes = strings.NewReplacer(" P/", " /api/v1/projects/main/", " V/", " /api/v1/")

// request takes a line such as "GET P/runs", where P and V are as in docs/api.md.
func (c client) request(line string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(prefixes.Replace(line), " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, body)
	require.NoError(c.t, err)
	request.Header = c.header.Clone()
	if !strings.HasPrefix(path, "/api/") {
		request.Header.Set("Content-Type", echo.MIMEApplicationForm)
	}
	return request
}

// open returns once the headers have come, and follows no redirect.
func (c client) open(request *http.Request) reply {
	c.t.Helper()
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{Response: response, t: c.t}
}

func (c client) send(line, body string) reply {
	c.t.Helper()
	got := c.open(c.request(line, strings.NewReader(body)))
	if got.Header.Get("Content-Type") == "text/event-stream" { // it never ends
		return got
	}
	data, err := io.ReadAll(got.Body)
	require.NoError(c.t, err)
	got.text = string(data)
	checkAgainstOpenAPI(c.t, body, got)
	return got
}

func (c client) must(status int, line, body string) reply {
	c.t.Helper()
	got := c.send(line, body)
	require.Equal(c.t, status, got.StatusCode, "%s: %.500s", line, got.text)
	return got
}

// refused expects a problem whose detail has those words.
func (c client) refused(status int, line, body, words string) api.Problem {
	c.t.Helper()
	got := c.must(status, line, body)
	require.Equal(c.t, api.ProblemType, got.Header.Get("Content-Type"))
	problem := decoded[api.Problem](got)
	require.Equal(c.t, status, problem.Status)
	require.Contains(c.t, problem.Detail, words, line)
	return problem
}

func decoded[T any](r reply) (value T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.text), &value), r.text)
	return value
}

// archive packs one file, and returns the bytes with their hash.
func archive(t testing.TB, name string, content []byte) (data, hash string) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
	_, err := files.Write(content)
	require.NoError(t, err)
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())
	return packed.String(), fmt.Sprintf("%x", sha256.Sum256(packed.Bytes()))
}
