package browser

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserLeadsToWhatMatters(t *testing.T) {
	t.Parallel()
	const longest = "a-run-whose-name-is-as-long-as-they-get-1"
	r := berthtest.Start(t, berthtest.Options{Args: []string{"--lost-after", "4s"}})
	hosts := r.Lab(4, 4)
	member := r.AddMember("user-1", api.RoleUser)
	browser := signedInWindow(t, r)

	t.Run("runs are filtered by owner and by tag", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task(longest, "true").Queued().With("tags", []string{"team=vision"}))
		member.For(t).Submit(berthtest.Task("theirs", "true").Queued().With("tags", []string{"team=speech"}))
		w.open("/")
		w.lists("#runs .name", "theirs", longest)
		w.fitsAPhone("runs")
		w.fill("[name=user]", "user-1")
		w.lists("#runs .name", "theirs")
		w.fill("[name=tag]", "team=vision")
		w.see("#runs", "No run matches")
		w.fill("[name=tag]", "a b")
		w.see("#runs", "cannot be a tag's name")
		w.open("/runs/" + longest)
		w.follow("#run-tags a")
		w.lists("#runs .name", longest)
	})

	t.Run("a long name leaves the status on a phone's screen", func(t *testing.T) {
		w := browser.in(t).another()
		w.do(chromedp.EmulateViewport(phoneWidth, 740))
		for _, path := range []string{"/", "/costs"} {
			w.open(path)
			w.see("table", longest[:5])
			require.LessOrEqual(t, inPage[float64](w, jsElement("table")+".getBoundingClientRect().right"), float64(phoneWidth), path)
		}
		w.fitsAPhone("costs")
	})

	t.Run("a failed gang opens on the rank that failed", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("gang", `echo "rank $BERTH_NODE_RANK"`, `[ $BERTH_NODE_RANK = 0 ]`, r.Gate("never")).With("nodes", 2).Queued())
		r.Reach("gang", api.RunFailed)
		w.open("/runs/gang")
		w.lists("#choose-Rank [aria-current]", "1")
		w.lists(".log-screen div", "rank 1")
	})

	t.Run("every attempt can be reached", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("flaky", `echo "attempt $BERTH_ATTEMPT"`, `[ $BERTH_ATTEMPT = 11 ]`).With("retry", true).With("tags", []string{"nightly"}))
		r.Until("the last attempt", func() bool {
			r.Send(http.MethodPost, "runs/flaky/retry", nil) // refused between backoffs
			return r.Run("flaky").Status == api.RunDone
		})
		w.open("/runs/flaky")
		w.lists("#choose-Attempt a", "4", "5", "6", "7", "8", "9", "10", "11")
		w.fill("#attempt", "2")
		w.lists(".log-screen div", "attempt 2")
		w.fitsAPhone("run")
		w.press("#choose-Attempt a:first-child")
		w.lists(".log-screen div", "attempt 1")
	})

	t.Run("Evict names the runs that it fails, and leaves a mark", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		for name, event := range map[string]string{"fragile": "error", "sturdy": "interruption"} {
			// The first attempt fails, since one that succeeded before the stop reached it would rightly be done.
			r.Submit(berthtest.Task(name, "trap '' INT TERM", r.Stamp(berthtest.Started, "evicted"), r.Gate("evicted"), "[ $BERTH_ATTEMPT != 1 ]").
				GPUs(2).With("retry", berthtest.Config{"on_events": []string{"no-capacity", event}}).With("instances", []string{"lab-0"}))
		}
		r.AwaitStarts("evicted", 2)
		w.open("/fleets")
		w.follow(".drain")
		require.Regexp(t, `will fail: fragile\.$`, inPage[string](w, jsElement("[name=evict]")+".dataset.confirm"))
		w.follow("[name=evict]")
		w.see(".host", "evicting")
		w.fitsAPhone("fleets")
		r.Reach("fragile", api.RunTerminating)
		r.Release("evicted")
		r.Reach("fragile", api.RunFailed)
		w.see(".host", "drained")
	})

	t.Run("the timeline shows short runs, outages and drains", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(r.HoldTask("lost").GPUs(2).With("instances", []string{"lab-1"}))
		r.Reach("lost", api.RunRunning)
		hosts[1].Stop()
		w.open("/timeline?period=10m")
		w.await(jsElement("[aria-label='Runs on lab-0'] .down-drained") + " && " + jsElement("[aria-label='Runs on lab-1'] .down-outage"))
		w.press(".down summary")
		w.see(".down", "drained for")
		w.fitsAPhone("timeline")

		w.open("/timeline?period=7d")
		w.press(".short summary")
		w.see(".short", "fragile")
		w.await(`getComputedStyle(` + jsElement("a.mark rect") + `).strokeWidth === "3px"`)
		runsAndColours := inPage[[]int](w, `["href", "class"].map((name) => new Set([...document.querySelectorAll("a.mark")].map((a) => a.getAttribute(name))).size)`)
		runs := len(berthtest.Get[api.Page[api.Run]](r, "runs").Items)
		require.Equal(t, []int{runs, runs}, runsAndColours, "each run is there, in a colour of its own")
	})
}
