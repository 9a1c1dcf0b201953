package dockertest

import (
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
	"testing"
)

// Registry is a private registry on loopback, which Docker trusts without TLS.
type Registry struct {
	// Image is a busybox that needs the password. Pulling StalledImage never ends. No other exists.
	Image, StalledImage string
	Address             string
}

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// StartRegistry returns a registry that ends with the test.
func StartRegistry(t testing.TB, username, password string) Registry {
	t.Helper()
	layer := Busybox(t, "vi") // differs from Image's, so that there is something to download
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed) // the level is valid
	_, _ = w.Write(layer)                                // a buffer takes anything
	_ = w.Close()
	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`, runtime.GOARCH, digest(layer))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":%q},
		"layers":[{"mediaType":"application/vnd.docker.image.rootfs.diff.tar.gzip","size":%d,"digest":%q}]}`,
		manifestType, len(config), digest(config), zipped.Len(), digest(zipped.Bytes()))
	files := map[string][]byte{"1": manifest, digest(manifest): manifest, digest(config): config, digest(zipped.Bytes()): zipped.Bytes()}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, found := files[path.Base(r.URL.Path)]
		switch user, pass, _ := r.BasicAuth(); {
		case user != username || pass != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "wrong password")
		case r.URL.Path == "/v2/":
		case strings.HasPrefix(r.URL.Path, "/v2/stalled/"):
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		case !found || !strings.HasPrefix(r.URL.Path, "/v2/private/"):
			refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		default:
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Content-Length", strconv.Itoa(len(file)))
			w.Header().Set("Docker-Content-Digest", digest(file))
			_, _ = w.Write(file)
		}
	}))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	return Registry{Image: address + "/private:1", StalledImage: address + "/stalled:1", Address: address}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}
