package browser

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

func TestBrowserOffers(t *testing.T) {
	t.Parallel()
	provider := cloudtest.Start(t, cloud.VastAI, cloudtest.Options{Offers: []cloudtest.Offer{
		{Number: 1, GPUs: 1, Price: 2},
	}})
	backend, err := json.Marshal(provider.Config())
	require.NoError(t, err)
	r := berthtest.Start(t, berthtest.Options{ServerYML: fmt.Sprintf("projects: [{name: main, backends: [%s]}]", backend)})
	browser, between := windowThroughRelay(t, r)
	choose := func(w *window, menu, label string) {
		w.focus(menu)
		w.do(chromedp.KeyEvent(label))
	}

	t.Run("without a cloud fleet, the offers and the plan both say so", func(t *testing.T) {
		w := browser.in(t).another()
		w.open("/offers?gpu=1")
		w.see("#offers", "has no cloud fleet")
		w.fitsAPhone("offers-no-fleet")
		w.open("/runs/new")
		w.fill("#field-resources-gpu", "1")
		w.see("#plan", "has no cloud fleet")
	})
	r.Apply(berthtest.Config{"type": "fleet", "name": "rented", "nodes": "0..2", "spot_policy": "auto"})

	t.Run("On-demand only overrules a fleet that takes spot machines", func(t *testing.T) {
		w := browser.in(t)
		w.open("/offers?gpu=1")
		w.see("#offers tbody", "spot")
		w.fitsAPhone("offers")
		choose(w, "#spot_policy", "O")
		w.lists("#offers td b", "$2.00")

		w.open("/runs/new")
		w.fill("#field-resources-gpu", "1")
		w.see("#plan tbody", "spot")
		choose(w, "#field-spot_policy", "O")
		w.await(jsElement("#yaml") + `.value.includes("spot_policy: on-demand")`)
		w.lists("#plan td b", "$2.00")
	})

	t.Run("typing searches for nothing until Enter, and a search looks like one", func(t *testing.T) {
		w := browser.in(t)
		w.open("/offers")
		w.focus("#gpu")
		w.do(chromedp.KeyEvent("RTX4090"))
		require.NotContains(t, inPage[string](w, "location.search + document.body.dataset.address"), "gpu")
		_, release := between.hold(t, "GET /offers")
		w.do(chromedp.KeyEvent(kb.Enter))
		w.await(jsElement("#offers") + `.innerText.startsWith("Searching") && !` + jsElement("#offers table") + ".checkVisibility()")
		w.fitsAPhone("offers-searching")
		release()
		w.see("#offers .is-empty", "No offer matches")
	})

	t.Run("the form plans for a whole word only", func(t *testing.T) {
		w := browser.in(t).another()
		w.open("/runs/new")
		w.await("!" + jsElement("[aria-busy]"))
		// The test keeps the clock, so that how fast it types does not matter.
		w.await(`(() => {
			const [later, ask] = [setTimeout, fetch];
			window.planned = [];
			window.setTimeout = (work, delay) => (delay === 1000 ? ((window.pause = work), -1) : later(work, delay));
			window.fetch = (address, options) => (address.includes("/plan") && planned.push(options.body.get("resources.gpu")), ask(address, options));
			return true;
		})()`)
		w.focus("#field-resources-gpu")
		typed := ""
		for _, key := range "H100" {
			typed += string(key)
			w.do(chromedp.KeyEvent(string(key)))
			w.await(jsElement("#yaml") + ".value.includes(" + jsString("gpu: "+typed) + ")")
		}
		w.await("(pause(), true)")
		w.await(`planned.includes("H100")`)
		require.Empty(t, inPage[[]string](w, `planned.filter((gpu) => gpu && gpu !== "H100")`))
	})

	// Each state has a search of its own, since answers are shared for a while.
	for i, c := range []struct {
		fault cloudtest.Fault
		state string
	}{{cloudtest.BadKey, "refused"}, {cloudtest.Throttle, "throttled"}} {
		t.Run("a search that is "+c.state+" is not called empty", func(t *testing.T) {
			provider.FailAlways(cloudtest.Offers, c.fault)
			w := browser.in(t).another()
			w.open(fmt.Sprint("/offers?gpu=", i+2))
			w.await(jsElement("#offers .is-" + c.state))
			require.NotContains(t, inPage[string](w, jsElement("#offers")+".innerText"), "No offer")
			w.fitsAPhone("offers-" + c.state)
			w.open("/runs/new")
			w.fill("#field-resources-gpu", fmt.Sprint(i+2))
			w.see("#plan .why .tag", c.state)
			w.fitsAPhone("plan-" + c.state)
		})
	}
}
