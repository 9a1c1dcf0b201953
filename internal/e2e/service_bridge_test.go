package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestServiceInBridgedContainers(t *testing.T) {
	t.Parallel()
	if !dockertest.Isolated(t, "BERTH_TEST_BIN="+string(berthtest.Built(t))) {
		return
	}
	docker := dockertest.Start(t, dockertest.Config{Bridge: true})
	r := berthtest.Start(t, berthtest.Options{})
	host := sshtest.Start(t, sshtest.Config{Address: "127.0.0.2", Env: []string{docker.Env}})
	r.Apply(berthtest.SSHFleet("lab", host).With("blocks", 2))
	r.Submit(berthtest.Task("site", "cd /tmp", `echo "$BERTH_REPLICA" >page`, "httpd -p 127.0.0.1:9000", "sleep 2", "echo waited",
		"until [ -e go ]; do sleep 0.1; done", "httpd -f -p 8000").
		With("type", "service").With("image", dockertest.Image).With("port", 8000).With("replicas", 2).
		With("resources", berthtest.Config{"cpu": "0..", "memory": "0GB..", "disk": "0GB.."}))
	for _, replica := range []string{"0", "1"} {
		r.Until("replica "+replica, func() bool {
			return strings.Contains(string(r.Send("GET", "runs/site/logs?replica="+replica, nil).Body), "waited")
		})
	}
	// Docker accepts connections on the published port all this time.
	expectRefusal(t, r.Send("GET", sitePath("site")+"page", nil), 503, "no ready replica")

	for _, replica := range []string{"0", "1"} {
		r.CLI("exec", "site", "--replica", replica, "--", "touch", "/tmp/go")
	}
	awaitReplicas(r, "site", 1, 2)
	page := func() string { return string(r.Send("GET", sitePath("site")+"page", nil).Body) }
	assert.ElementsMatch(t, []string{"0\n", "1\n"}, []string{page(), page()})

	attach := r.Spawn("attach", r.ClientCommand("attach", "site", "--replica", "1", "-p", "9000"))
	address := "127.0.0.1:" + awaitSaid(t, r, attach, `port 9000 is at localhost:(\d+)\n`)
	reply, err := berthtest.NewClient("http://"+address, "").Do(berthtest.Request{Method: "GET", Path: "/page"})
	require.NoError(t, err)
	assert.Equal(t, "1\n", string(reply.Body), "a port that only the container's localhost has")
}
