package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

func TestBrowserStatesLookDifferent(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Submit(berthtest.Task("quiet", "true"))
	run := r.Reach("quiet", api.RunDone)
	browser, between := windowThroughRelay(t, r)
	throttle := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"detail":"too many requests"}`, http.StatusTooManyRequests)
	}

	t.Run("a list is loading, throttled or empty", func(t *testing.T) {
		w := browser.in(t)
		w.open("/")
		_, release := between.hold(t, "GET /")
		w.fill("[name=name]", "nothing")
		w.await(jsElement("#loading") + ".checkVisibility({ visibilityProperty: true })")
		w.fitsAPhone("loading")
		restore := between.intercept(t, "GET /", throttle)
		release()
		w.fill("[name=name]", "nothing-at-all")
		w.see("#offline", "out of date: too many requests")
		restore()
		w.see("#runs", "No run matches")
		w.await(jsElement("#offline") + ".hidden && !" + jsElement("[aria-busy]"))
	})

	t.Run("a log is loading, throttled or empty", func(t *testing.T) {
		w, route := browser.in(t), "GET /runs/"+run.ID+"/log"
		says := func(text string) {
			w.await("getComputedStyle(" + jsElement(".log-screen") + `, "::before").content.includes(` + jsString(text) + ")")
		}
		restore := between.intercept(t, route, throttle)
		w.open("/runs/quiet")
		w.see(".log-failure", "too many requests")
		restore()
		w.await(jsElement(".log-failure") + ".hidden")
		says("No output")
		arrived, release := between.hold(t, route)
		w.open("/runs/quiet")
		<-arrived
		says("Loading")
		release()
		says("No output")
	})

	t.Run("a page that was not found appears once it exists", func(t *testing.T) {
		w := browser.in(t)
		w.open("/runs/later")
		w.see("h1", "Not Found")
		r.For(t).Submit(berthtest.Task("later", "true"))
		w.see("h1", "later")
	})

	t.Run("every time is local, also within a message", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		devtools(w, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
		r.Submit(berthtest.Task("yearly", "true").With("schedule", berthtest.Config{"cron": "17 3 1 7 *"}))
		r.Until("its trigger", func() bool { return strings.Contains(r.Run("yearly").Message, "03:17 UTC") })
		for _, path := range []string{"/", "/runs/yearly"} {
			w.open(path)
			w.see("main", "12:17")
			require.NotContains(t, inPage[string](w, jsElement("main")+".innerText"), "UTC", path)
		}
		w.press("#account summary")
		w.see("#time-zone", "Asia/Tokyo")
	})
}

func TestBrowserRecoversFromAnUnavailablePage(t *testing.T) {
	t.Parallel()
	temporal, database := berthtest.StartTemporal(t), pgtest.Database(t)
	process := func(role string) *berthtest.Rig {
		r := berthtest.New(t, berthtest.Options{DatabaseURL: database})
		r.Options.Args = []string{"--roles", role, "--temporal-address", temporal, "--encryption-key-file", r.Write("shared.key", strings.Repeat("5a", 32))}
		r.Start()
		return r
	}
	worker, web := process("worker"), process("web")
	web.Lab(1)
	w := signedInWindow(t, web)
	worker.Kill()
	w.open("/queue")
	w.see("#error", "is a worker running?")
	w.see("#error", "tries again by itself")
	w.fitsAPhone("error")
	worker.Start()
	w.see("#queue", "Nobody is waiting")
}
