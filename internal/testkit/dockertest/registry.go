package dockertest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Registry is a registry on loopback, which Docker trusts without TLS.
type Registry struct {
	// Image is a busybox. Pulling StalledImage never ends. No other exists until it is pushed.
	Image, StalledImage string
	Address             string

	base layer
	mu   sync.Mutex
	// files are by repository, and then by tag or digest.
	files map[string]map[string]file
}

type file struct {
	data []byte
	// delay, if set, comes before each download.
	delay func(*http.Request)
}

type layer struct{ plain, zipped []byte }

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// StartRegistry returns a registry that ends with the test. Without a username it is public.
func StartRegistry(t testing.TB, username, password string) *Registry {
	t.Helper()
	// Its busybox differs from a Daemon's own, so that there is something to download.
	r := &Registry{base: layerOf(Busybox(t, "vi")), files: map[string]map[string]file{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, pass, _ := request.BasicAuth(); user != username || pass != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "wrong password")
		} else if request.URL.Path != "/v2/" {
			r.serve(w, request)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.Address = server.Listener.Addr().String()
	r.Image = r.Push("private:1", "private", nil)
	r.StalledImage = r.Push("stalled:1", "stalled", func(request *http.Request) { <-request.Context().Done() })
	return r
}

// Push adds a busybox under NAME:TAG, with a text in /content, and returns its full name. Each download of the
// layer with that file first calls delay, unless it is nil.
func (r *Registry) Push(name, content string, delay func(*http.Request)) string {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	_ = w.WriteHeader(&tar.Header{Name: "content", Mode: 0o644, Size: int64(len(content))}) // a buffer takes anything
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	own := layerOf(packed.Bytes())
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%q,%q]}}`,
		runtime.GOARCH, digest(r.base.plain), digest(own.plain))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":%q},"layers":[%s,%s]}`,
		manifestType, len(config), digest(config), r.base.descriptor(), own.descriptor())

	repository, tag, _ := strings.Cut(name, ":")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[repository] = map[string]file{
		tag: {data: manifest}, digest(manifest): {data: manifest}, digest(config): {data: config},
		digest(r.base.zipped): {data: r.base.zipped}, digest(own.zipped): {own.zipped, delay},
	}
	return r.Address + "/" + name
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	repository, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/")
	r.mu.Lock()
	wanted, found := r.files[repository][path.Base(request.URL.Path)]
	r.mu.Unlock()
	if !found {
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	w.Header().Set("Content-Type", manifestType)
	w.Header().Set("Content-Length", strconv.Itoa(len(wanted.data)))
	w.Header().Set("Docker-Content-Digest", digest(wanted.data))
	if wanted.delay != nil && request.Method == http.MethodGet {
		_ = http.NewResponseController(w).Flush()
		wanted.delay(request)
	}
	_, _ = w.Write(wanted.data)
}

func layerOf(plain []byte) layer {
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed) // the level is valid
	_, _ = w.Write(plain)                                // a buffer takes anything
	_ = w.Close()
	return layer{plain, zipped.Bytes()}
}

func (l layer) descriptor() string {
	return fmt.Sprintf(`{"mediaType":"application/vnd.docker.image.rootfs.diff.tar.gzip","size":%d,"digest":%q}`, len(l.zipped), digest(l.zipped))
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}

// Gate is a delay for Push that holds downloads until it is opened.
type Gate struct {
	waiting atomic.Int32
	opened  chan struct{}
}

// NewGate returns a closed gate.
func NewGate() *Gate { return &Gate{opened: make(chan struct{})} }

// Hold is the delay.
func (g *Gate) Hold(request *http.Request) {
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	select {
	case <-g.opened:
	case <-request.Context().Done():
	}
}

// Busy reports whether a download is being held.
func (g *Gate) Busy() bool { return g.waiting.Load() > 0 }

// Open lets every download through from now on.
func (g *Gate) Open() { close(g.opened) }
