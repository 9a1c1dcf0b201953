package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestARequestMovesToAnotherServiceOfItsModel(t *testing.T) {
	t.Parallel()
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 4})
	const chat = "/proxy/models/main/v1/chat/completions"

	t.Run("from a replica that cannot be reached", func(t *testing.T) {
		r := rig.For(t)
		for _, name := range []string{"deaf", "sound"} {
			// The job outlives its server, and without probes it stays ready.
			r.Submit(siteService(t, r, name, name).With("model", "pair").With("probes", []berthtest.Config{}).
				With("commands", []string{"(" + siteCommand(t, r, "$BERTH_PORT") + ") || " + r.Stamp(berthtest.Ended, name), r.Gate("never")}))
			awaitReplicas(r, name, 1, 1)
		}
		crash := func(name string) {
			assert.Equal(t, http.StatusBadGateway, r.Send("POST", sitePath(name)+"crash", nil).Status)
			r.Until("the end of the server of "+name, func() bool { return len(r.Events(berthtest.Ended, name)) > 0 })
		}
		crash("deaf")
		for range 3 {
			assert.Equal(t, "sound", askSite(r, "POST", chat, berthtest.Config{"model": "pair"}).Version)
		}
		crash("sound")
		expectRefusal(t, r.Send("POST", chat, berthtest.Config{"model": "pair"}), 503, "accepts connections")
	})

	t.Run("from a service for which it is held", func(t *testing.T) {
		r := rig.For(t)
		r.Submit(siteProbed(scaledSite(t, r, "stuck", "0..1", berthtest.Config{"metric": "rps", "target": 1, "hold_timeout": "30s"})).With("model", "late"))
		r.Submit(siteProbed(siteService(t, r, "spare", "spare")).With("model", "late"))
		replies := make(chan berthtest.Reply, 1)
		go func() {
			reply, _ := r.Do(berthtest.Request{Method: "POST", Path: chat, Body: berthtest.Config{"model": "late"}})
			replies <- reply
		}()
		r.Until("the request to be held", func() bool { return strings.Contains(storyOf(r, "stuck"), "a request has come") })
		r.Release("ready-spare")
		reply := <-replies
		require.Equal(t, http.StatusOK, reply.Status, "%s", reply.Body)
		var echo siteEcho
		require.NoError(t, json.Unmarshal(reply.Body, &echo))
		assert.Equal(t, []string{"spare", `{"model":"late"}`}, []string{echo.Version, echo.Body})
		assert.NotContains(t, string(r.Send("GET", "/metrics", nil).Body), `code="503",project="main",service="stuck"`, "it counts where it was answered")
	})
}
