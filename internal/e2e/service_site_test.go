package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// When a job runs this test binary with SITE_PORT set, it is a web server and not a test.
func init() {
	if port := os.Getenv("SITE_PORT"); port != "" {
		log.Fatal(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(serveSite)))
	}
}

// siteEcho is what the site says of itself and of a request.
type siteEcho struct {
	Version, Replica, Attempt string
	Method, URI, Host, Body   string
	Header                    http.Header
}

func serveSite(w http.ResponseWriter, r *http.Request) {
	opened := func(gate string) bool {
		_, err := os.Stat(os.Getenv("SITE_DIR") + "/" + gate + ".go")
		return err == nil
	}
	switch query := r.URL.Query(); strings.TrimPrefix(r.URL.Path, "/proxy/services/main/open") {
	case "/health":
		if version := os.Getenv("VERSION"); !opened("ready-"+version) || opened("sick-"+os.Getenv("BERTH_REPLICA")) ||
			opened(version+"-attempt-"+os.Getenv("BERTH_ATTEMPT")) {
			fmt.Println("not ready")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return
	case "/openai/chat/completions", "/openai/responses":
		serveModel(w, r)
		return
	case "/crash":
		os.Exit(3)
	case "/page":
		_, _ = io.WriteString(w, "<!doctype html><script>document.title = 'its script ran'</script>")
		return
	case "/duplex":
		echoLines(w, r)
		return
	case "/socket":
		echoMessages(w, r)
		return
	case "/headers":
		w.Header().Set("Set-Cookie", "early=1")
		w.WriteHeader(http.StatusEarlyHints)
		for name := range query {
			w.Header().Set(name, query.Get(name))
		}
		w.WriteHeader(http.StatusCreated)
		return
	}
	body, _ := io.ReadAll(r.Body)
	_ = json.NewEncoder(w).Encode(siteEcho{
		Version: os.Getenv("VERSION"), Replica: os.Getenv("BERTH_REPLICA"), Attempt: os.Getenv("BERTH_ATTEMPT"),
		Method: r.Method, URI: r.RequestURI, Host: r.Host, Body: string(body), Header: r.Header,
	})
	if gate := r.URL.Query().Get("until"); gate != "" {
		for _ = http.NewResponseController(w).Flush(); !opened(gate) && r.Context().Err() == nil; {
			time.Sleep(20 * time.Millisecond)
		}
		_, _ = io.WriteString(w, "the end\n")
	}
}

func echoLines(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	for lines := bufio.NewScanner(r.Body); lines.Scan() && lines.Text() != "enough"; {
		_, _ = fmt.Fprintln(w, lines.Text())
		_ = http.NewResponseController(w).Flush()
	}
}

func echoMessages(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Set-Cookie", "socket=1")
	socket, err := websocket.Accept(w, r, nil)
	for err == nil {
		var text []byte
		if _, text, err = socket.Read(r.Context()); err == nil {
			err = socket.Write(r.Context(), websocket.MessageText, []byte(strings.ToUpper(string(text))+r.Header.Get("Authorization")))
		}
	}
}

// siteCommand serves the site on a port, which the shell expands.
func siteCommand(t testing.TB, r *berthtest.Rig, port string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	return fmt.Sprintf("SITE_DIR='%s' SITE_PORT=%s exec '%s'", r.Dir, port, self)
}

func siteService(t testing.TB, r *berthtest.Rig, name, version string) berthtest.Config {
	return berthtest.Task(name, siteCommand(t, r, "$BERTH_PORT")).With("type", "service").With("port", 8000).
		With("env", berthtest.Config{"VERSION": version}).With("resources", berthtest.Config{"cpu": "0..", "memory": "0GB..", "disk": "0GB.."})
}

// siteProbed is ready once the gate "ready-VERSION" is open.
func siteProbed(config berthtest.Config) berthtest.Config {
	return config.With("probes", []berthtest.Config{{"url": "/health", "interval": "1s"}})
}

// awaitReplicas waits until that many replicas of a revision are ready, and no other job is live.
func awaitReplicas(r *berthtest.Rig, name string, revision, count int) {
	r.Until(fmt.Sprintf("%d ready replicas of revision %d of %s", count, revision, name), func() bool {
		ready, live := 0, 0
		for _, job := range r.Reach(name, api.RunRunning).Jobs {
			if job.Ready && job.Revision == revision {
				ready++
			}
			if job.FinishedAt.IsZero() {
				live++
			}
		}
		return ready == count && live == count
	})
}

func sitePath(name string) string { return "/proxy/services/main/" + name + "/" }

func askSite(r *berthtest.Rig, method, path string, body any) (echo siteEcho) {
	r.API(method, path, body, &echo)
	return echo
}
