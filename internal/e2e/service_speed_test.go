package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

const nginxConfig = `daemon off; master_process off; pid %[1]s/nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	upstream replica { server %[3]s; keepalive 64; keepalive_requests 1000000; }
	server {
		listen %[2]s; keepalive_requests 1000000;
		location / { proxy_pass http://replica; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; }
	}
}`

// BenchmarkProxy asks one replica directly, through nginx and through berthd with a token.
func BenchmarkProxy(b *testing.B) {
	nginx := testkit.Need(b, "nginx", "nginx-light")
	for _, fleet := range []string{"local", "ssh"} {
		b.Run(fleet, func(b *testing.B) {
			r := berthtest.Start(b, berthtest.Options{LocalBlocks: map[string]int{"local": 1}[fleet]})
			if fleet == "ssh" {
				r.Lab(1)
			}
			replica, err := berthtest.FreeAddress()
			require.NoError(b, err)
			front, err := berthtest.FreeAddress()
			require.NoError(b, err)
			_, port, _ := strings.Cut(replica, ":")
			r.Submit(siteService(b, r, "site", "1").With("commands", []string{siteCommand(b, r, port)}).With("port", port).
				With("replicas", "1..2").With("scaling", berthtest.Config{"metric": "rps", "target": 1e6}))
			awaitReplicas(r, "site", 1, 1)
			r.Spawn("nginx", exec.Command(nginx, "-e", "stderr", "-c", r.Write("nginx.conf", fmt.Sprintf(nginxConfig, r.Dir, front, replica))))
			r.Until("nginx", func() bool { _, err := firstByte(r, "http://"+front+"/", ""); return err == nil })
			for _, way := range [][2]string{{"direct", "http://" + replica + "/"}, {"nginx", "http://" + front + "/"}, {"berthd", r.URL + sitePath("site")}} {
				b.Run(way[0], func(b *testing.B) { measureProxy(b, r, way[1]) })
			}
		})
	}
}

func measureProxy(b *testing.B, r *berthtest.Rig, address string) {
	const clients, span, samples = 16, 2 * time.Second, 501
	median := func(path, body string) float64 {
		times := make([]time.Duration, samples)
		for i := range times {
			var err error
			times[i], err = firstByte(r, address+path, body)
			require.NoError(b, err)
		}
		slices.Sort(times)
		return float64(times[samples/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("", ""), "median-µs")
	b.ReportMetric(median("openai/chat/completions", `{"stream":true}`), "first-byte-µs")
	var answered atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for range clients {
		all.Go(func() {
			for ; time.Since(began) < span; answered.Add(1) {
				if _, err := firstByte(r, address, ""); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	b.ReportMetric(float64(answered.Load())/time.Since(began).Seconds(), "requests/s")
}

// firstByte times a POST up to the first byte of its reply's body, and then reads the rest.
func firstByte(r *berthtest.Rig, address, body string) (time.Duration, error) {
	request, err := http.NewRequest("POST", address, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+r.Token)
	began := time.Now()
	reply, err := r.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reply.Body.Close() }()
	if _, err = reply.Body.Read(make([]byte, 1)); err != nil || reply.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s, and then %w", reply.Status, err)
	}
	took := time.Since(began)
	_, err = io.Copy(io.Discard, reply.Body)
	return took, err
}
