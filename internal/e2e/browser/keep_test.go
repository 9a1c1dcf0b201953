package browser

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	browser, between := windowThroughRelay(t, r)
	newForm := func(t *testing.T) *window {
		w := browser.in(t).another()
		w.open("/runs/new")
		return w
	}

	t.Run("a field leaves the rest of the YAML alone, and a loop is one command", func(t *testing.T) {
		const rest = "type: task\nname: loop\ntags: {A: }\nentrypoint: >-\n  sh\n    -c\n"
		w, r := newForm(t), r.For(t)
		w.fill("#yaml", rest)
		w.holds("#field-name", "loop")
		w.fill("#field-priority", "3")
		w.holds("#yaml", rest+"priority: 3\n")

		w.fill("#yaml", "type: task\nname: loop\n")
		w.holds("#field-priority", "")
		w.fill("#field-commands", "for i in 1 2; do\n  echo $i\ndone\necho a \\\n  b\ncat <<EOF\nc\nEOF\necho end")
		w.follow("#submit-run")
		r.Reach("loop", api.RunDone)
		require.Equal(t, "1\n2\na b\nc\nend\n", r.Logs("loop"))
	})

	t.Run("a field's late reply does not overwrite newer YAML", func(t *testing.T) {
		const newer = "type: task\nname: newer\ncommands: [make]\n"
		w := newForm(t)
		w.see("#plan", "Starts now")
		arrived, release := between.hold(t, "POST /runs/new/check")
		w.fill("#field-name", "older")
		<-arrived
		w.fill("#yaml", newer)
		release()
		w.holds("#field-commands", "make")
		w.holds("#field-name", "newer")
		w.holds("#yaml", newer)
	})

	t.Run("a draft outlasts a reload, Back and a dropped connection, but not its tab", func(t *testing.T) {
		w, r := newForm(t), r.For(t)
		w.fill("#field-name", "kept")
		w.fill("#field-env", "KEY=private")
		w.do(chromedp.Reload())
		w.see("#restored", "draft")
		w.holds("#field-env", "KEY=private")
		w.fitsAPhone("form")
		w.follow(".pages [href^='/queue']")
		w.await("(history.back(), true)")
		w.holds("#field-name", "kept")
		require.NotContains(t, inPage[string](w, "JSON.stringify(localStorage) + document.cookie"), "private")
		newForm(t).holds("#field-env", "")

		restore := between.intercept(t, "POST /runs/new", func(_ http.ResponseWriter, request *http.Request) {
			between.proxy.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler) // the run is stored, and the reply is lost
		})
		w.press("#submit-run")
		w.await(`location.protocol !== "http:"`)
		first := r.Reach("kept", api.RunDone)
		restore()
		w.open("/runs/new")
		w.holds("#field-env", "KEY=private")
		w.follow("#submit-run")
		w.see("h1", "kept")
		require.Equal(t, first.ID, r.Run("kept").ID, "it is not submitted twice")

		w.await("(history.back(), true)")
		w.holds("#field-name", "kept")
		w.open("/")
		w.open("/runs/new")
		w.see("#plan", "Starts now")
		w.holds("#field-name", "")
	})

	t.Run("a draft is discarded", func(t *testing.T) {
		w := newForm(t)
		w.fill("#field-name", "unwanted")
		w.do(chromedp.Reload())
		w.follow("#restored button")
		w.holds("#field-name", "")
	})

	t.Run("a draft outlasts its session, for its own user", func(t *testing.T) {
		w, r := newForm(t), r.For(t)
		w.fill("#field-name", "patient")
		for _, token := range []string{r.Token, r.AddMember("user-1", api.RoleUser).Token} {
			w.holds("#field-name", "patient")
			devtools(w, network.ClearBrowserCookies, cdp.Empty{})
			_, _ = tryScript[bool](w, jsElement("#submit-run")+".click()") // unless the page has noticed first
			w.signIn(token)
			w.see("h1", "New run")
		}
		w.holds("#field-name", "")
		require.NotContains(t, inPage[string](w, "JSON.stringify(sessionStorage)"), "patient")
	})
}
