package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestServiceProxy(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{})
	rig.Lab(4)
	rig.Submit(siteService(t, rig, "site", "1").With("model", berthtest.Config{"name": "org/small"}))
	rig.Submit(siteService(t, rig, "open", "2").With("auth", false).With("strip_prefix", false).
		With("model", berthtest.Config{"name": "large", "prefix": "/api"}))
	awaitReplicas(rig, "site", 1, 1)
	awaitReplicas(rig, "open", 1, 1)

	for name, test := range map[string]func(*testing.T, *berthtest.Rig){
		"requests arrive as they were sent": proxyPassesRequests,
		"only members get in":               proxyAdmitsMembers,
		"credentials stay behind":           proxyKeepsCredentials,
		"replies cannot act as the user":    proxyConfinesReplies,
		"replies stream":                    proxyStreams,
		"bodies stream both ways":           proxyStreamsBothWays,
		"websockets":                        proxyCarriesWebSockets,
		"models":                            proxyRoutesModels,
	} {
		t.Run(name, func(t *testing.T) { test(t, rig.For(t)) })
	}

	t.Run("a name passes to its next run", func(t *testing.T) {
		r := rig.For(t)
		r.CLI("stop", "-y", "--wait", "site")
		expectRefusal(t, r.Send("GET", sitePath("site"), nil), 404, "service site has ended")
		r.Submit(siteService(t, r, "site", "3"))
		awaitReplicas(r, "site", 1, 1)
		assert.Equal(t, "3", askSite(r, "GET", sitePath("site"), nil).Version)
	})
}

func expectRefusal(t *testing.T, reply berthtest.Reply, status int, words string) {
	t.Helper()
	assert.Equal(t, status, reply.Status)
	assert.Equal(t, api.ProblemType, reply.Header.Get("Content-Type"))
	assert.Contains(t, string(reply.Body), words)
}

func proxyPassesRequests(t *testing.T, r *berthtest.Rig) {
	const tail = "a%2Fb//c%20d/?x=1;y=%zz&x=2"
	echo := askSite(r, "PUT", sitePath("site")+tail, []byte("small"))
	assert.Equal(t, []string{"PUT", "/" + tail, r.Address, "small"}, []string{echo.Method, echo.URI, echo.Host, echo.Body})
	assert.Equal(t, "/proxy/services/main/site", echo.Header.Get("X-Forwarded-Prefix"))
	assert.Equal(t, sitePath("open")+tail, askSite(r, "GET", sitePath("open")+tail, nil).URI)

	large := strings.Repeat("0123456789", 1<<20) // over the limit on Berth's own routes
	assert.True(t, large == askSite(r, "POST", sitePath("site"), []byte(large)).Body)

	assert.Equal(t, sitePath("site")+"?a=b", r.Send("GET", "/proxy/services/main/site?a=b", nil).Header.Get("Location"))
	assert.Equal(t, sitePath("site")+"login", r.Send("GET", sitePath("site")+"headers?Location=/login", nil).Header.Get("Location"))
	expectRefusal(t, r.Send("GET", sitePath("absent"), nil), 404, "has no run")
}

func proxyAdmitsMembers(t *testing.T, r *berthtest.Rig) {
	nobody, viewer := r.User(""), r.AddMember("viewer", api.RoleViewer)
	assert.Equal(t, 200, nobody.Send("GET", sitePath("open"), nil).Status)
	for _, name := range []string{"site", "absent"} {
		assert.Equal(t, 401, nobody.Send("GET", sitePath(name), nil).Status, name)
	}
	page, err := nobody.Do(berthtest.Request{Method: "GET", Path: sitePath("site"), Header: http.Header{"Accept": {"text/html"}}})
	require.NoError(t, err)
	assert.Equal(t, "/signin?next="+url.QueryEscape(sitePath("site")), page.Header.Get("Location"))

	stream := openStream(t, viewer, "GET", sitePath("site")+"?until=never", "")
	r.API("DELETE", "members/viewer", nil, nil)
	assert.Equal(t, 404, viewer.Send("GET", sitePath("site"), nil).Status, "the very next request")
	_, err = io.ReadAll(stream)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a stream that was open")
}

func proxyKeepsCredentials(t *testing.T, r *berthtest.Rig) {
	var link api.SignInLink
	r.API("POST", "/api/v1/signin-links", nil, &link)
	session, _, _ := strings.Cut(r.User("").Send("GET", link.Path, nil).Header.Get("Set-Cookie"), ";")
	_, secret, _ := strings.Cut(session, "=")
	require.NotEmpty(t, secret)
	send := func(token, method, name string, header http.Header) berthtest.Reply {
		header.Set("Cookie", "theme=dark; "+session)
		reply, err := r.As(token).Do(berthtest.Request{Method: method, Path: sitePath(name), Header: header})
		require.NoError(t, err)
		return reply
	}
	for _, name := range []string{"site", "open"} {
		for _, token := range []string{r.Token, ""} {
			seen := string(send(token, "GET", name, http.Header{}).Body)
			assert.Contains(t, seen, "theme=dark")
			assert.NotContains(t, seen, r.Token)
			assert.NotContains(t, seen, secret)
		}
	}
	assert.Equal(t, 403, send("", "POST", "site", http.Header{"Origin": {"null"}}).Status, "a sandboxed page posting on the session")
}

func proxyConfinesReplies(t *testing.T, r *berthtest.Rig) {
	barred := []string{
		"Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "Strict-Transport-Security", "Alt-Svc", "WWW-Authenticate",
		"X-Accel-Redirect", "Access-Control-Allow-Credentials",
	}
	query := url.Values{"Content-Security-Policy": {"img-src *"}, "X-Own": {"kept"}}
	for _, name := range barred {
		query.Set(name, "a=b")
	}
	reply := r.Send("GET", sitePath("site")+"headers?"+query.Encode(), nil)
	assert.Equal(t, 201, reply.Status, "an interim reply must not stand for the final one")
	assert.Equal(t, []string{"sandbox allow-scripts allow-forms", "img-src *"}, reply.Header.Values("Content-Security-Policy"))
	assert.Equal(t, "kept", reply.Header.Get("X-Own"))
	for _, name := range barred {
		assert.Empty(t, reply.Header.Values(name), name)
	}
}

// openStream returns once the reply's first line has come, which a proxy that buffers would hold back.
func openStream(t *testing.T, r *berthtest.Rig, method, path, body string) io.Reader {
	request, err := http.NewRequest(method, r.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+r.Token)
	reply, err := r.HTTP.Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = reply.Body.Close() })
	require.Equal(t, 200, reply.StatusCode)
	lines := bufio.NewReader(reply.Body)
	_, err = lines.ReadString('\n')
	require.NoError(t, err)
	return lines
}

func proxyStreams(t *testing.T, r *berthtest.Rig) {
	streams := []io.Reader{
		openStream(t, r, "GET", sitePath("site")+"?until=stream", ""),
		openStream(t, r, "POST", "/proxy/models/main/chat/completions?until=stream", `{"model":"large","stream":true}`),
	}
	r.Release("stream")
	for _, stream := range streams {
		rest, err := io.ReadAll(stream)
		require.NoError(t, err)
		assert.Equal(t, "the end\n", string(rest))
	}
}

func proxyStreamsBothWays(t *testing.T, r *berthtest.Rig) {
	body, send := io.Pipe()
	defer func() { _ = send.Close() }()
	go func() { _, _ = io.WriteString(send, "one\n") }()
	reply, err := r.HTTP.Post(r.URL+sitePath("open")+"duplex", "text/plain", body)
	require.NoError(t, err)
	defer func() { _ = reply.Body.Close() }()
	lines := bufio.NewReader(reply.Body)
	for _, step := range [][2]string{{"one\n", "two\n"}, {"two\n", "enough\n"}} {
		line, err := lines.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, step[0], line)
		_, err = io.WriteString(send, step[1])
		require.NoError(t, err)
	}
	_, err = io.ReadAll(lines)
	require.NoError(t, err, "the reply may end before the body")
	require.NoError(t, send.Close())

	// A service that answers without reading must leave the client's connection fit for the next request.
	for range 20 {
		_, _ = r.Do(berthtest.Request{Method: "POST", Path: sitePath("site") + "page", Body: make([]byte, 300<<10)}) // it may be cut off
		require.Equal(t, "after", askSite(r, "POST", sitePath("site"), []byte("after")).Body)
	}
	assert.NotContains(t, r.Server.Log(), "panic")
}

func proxyCarriesWebSockets(t *testing.T, r *berthtest.Rig) {
	ctx, cancel := context.WithTimeout(t.Context(), berthtest.Patience)
	defer cancel()
	socket, reply, err := websocket.Dial(ctx, r.URL+sitePath("site")+"socket", &websocket.DialOptions{
		HTTPHeader: http.Header{"Authorization": {"Bearer " + r.Token}},
	})
	require.NoError(t, err)
	defer func() { _ = socket.CloseNow() }()
	assert.Empty(t, reply.Header.Values("Set-Cookie"))
	for _, word := range []string{"one", "two"} {
		require.NoError(t, socket.Write(ctx, websocket.MessageText, []byte(word)))
		_, heard, err := socket.Read(ctx)
		require.NoError(t, err)
		assert.Equal(t, strings.ToUpper(word), string(heard))
	}
}

func proxyRoutesModels(t *testing.T, r *berthtest.Rig) {
	for _, base := range []string{"/proxy/models/main", "/proxy/models/main/v1"} {
		list := berthtest.Get[proxy.ModelList](r, base+"/models")
		require.Len(t, list.Data, 2)
		assert.Equal(t, []string{"list", "large", "org/small"}, []string{list.Object, list.Data[0].ID, list.Data[1].ID})

		const body = `{"messages": [], "model": "org/small"}`
		echo := askSite(r, "POST", base+"/chat/completions", []byte(body))
		assert.Equal(t, []string{"1", "/v1/chat/completions", body, ""}, []string{echo.Version, echo.URI, echo.Body, echo.Header.Get("Authorization")})
		echo = askSite(r, "POST", base+"/embeddings", berthtest.Config{"model": "large"})
		assert.Equal(t, []string{"2", "/api/embeddings"}, []string{echo.Version, echo.URI})
	}
	const chat = "/proxy/models/main/chat/completions"
	expectRefusal(t, r.Send("POST", chat, berthtest.Config{"model": "medium"}), 404, "its models are: large, org/small")
	expectRefusal(t, r.Send("POST", chat, []byte("[]")), 400, "must be a JSON object")
	const largest, head, tail = 32 << 20, `{"model": "large", "prompt": "`, `"}`
	prompt := head + strings.Repeat("x", largest-len(head)-len(tail)) + tail
	assert.Equal(t, largest, len(askSite(r, "POST", chat, []byte(prompt)).Body))
	assert.Equal(t, 413, r.Send("POST", chat, []byte(prompt+" ")).Status)
	assert.Equal(t, 401, r.User("").Send("POST", chat, berthtest.Config{"model": "large"}).Status)
}
