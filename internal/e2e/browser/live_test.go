package browser

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserLivePages(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(4)
	r.Submit(r.HoldTask("holder").GPUs(3))
	r.Reach("holder", api.RunRunning)
	browser := signedInWindow(t, r)

	t.Run("the queue is in its true order, and a priority moves a run", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/queue")
		r.Submit(r.HoldTask("older").GPUs(4).With("priority", 10))
		r.Submit(r.HoldTask("newer").GPUs(4).With("priority", 10))
		r.Submit(r.HoldTask("urgent").GPUs(4).With("priority", 50))
		w.lists("#queue .name", "urgent", "older", "newer")
		w.lists("#queue .status", "busy", "busy", "busy")
		w.fitsAPhone("queue")

		run := w.another()
		run.open("/runs/newer")
		run.fill("#priority", "90")
		r.API(http.MethodPost, "runs/urgent/stop", nil, nil)
		run.lists(".why dd:has([href^='/queue'])", "2")
		require.Equal(t, "priority 90", inPage[string](run, `document.activeElement.id + " " + document.activeElement.value`), "an update keeps focus and typed text")
		run.follow("#priority")
		w.lists("#queue .name", "newer", "older")
	})

	t.Run("a fleet shows holders and holds, and is drained", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/fleets")
		w.lists(".block.taken b", "holder")
		require.Equal(t, 3, inPage[int](w, jsElement(".block.taken")+".parentElement.colSpan"))
		w.follow(".drain")
		w.await(jsElement(".block.closed"))
		require.True(t, berthtest.Get[api.Fleet](r, "fleets/lab").Instances[0].Drained)
		w.follow(".undrain")
		w.await("!" + jsElement(".block.closed"))
		w.open("/timeline?period=10m")
		w.await(jsElement("#timeline a title") + `.textContent.startsWith("holder, of admin")`)
	})

	t.Run("runs are filtered and paged without losing the keyboard", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/")
		devtools(w, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
		w.do(chromedp.KeyEvent("batch-5"))
		w.see("#runs", "No run matches")
		for i := range 52 {
			r.Submit(r.HoldTask(fmt.Sprintf("batch-%02d", i)).GPUs(4))
		}
		w.lists("#runs .name", "batch-51", "batch-50")
		require.Equal(t, "batch-5", inPage[string](w, "document.activeElement.value"))
		w.fill("[type=search]", "batch")
		w.follow("#next-page")
		w.lists("#runs .name", "batch-01", "batch-00")
		w.open("/")
		w.press("#statuses a:nth-child(2)")
		w.lists("#runs .name", "holder")
	})

	t.Run("more windows than the browser has connections all stay live", func(t *testing.T) {
		var windows []*window
		for range 7 {
			w := browser.in(t).another()
			w.open("/?name=latecomer")
			windows = append(windows, w)
		}
		r.For(t).Submit(r.HoldTask("latecomer").GPUs(4))
		for _, w := range windows {
			w.lists("#runs .name", "latecomer")
		}
	})

	t.Run("a page says when the server is away, and catches up", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/runs/holder")
		w.lists(".log-screen div", "held")
		r.Kill()
		w.await(jsElement("#offline") + ".checkVisibility()")
		r.Release("holder")
		r.Start()
		w.see("#run-status", "done")
		w.lists(".log-screen div", "held", "released")
		w.await(jsElement("#offline") + ".hidden")
	})
}
