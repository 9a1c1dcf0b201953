package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

func TestBrowserForm(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(4)
	browser := signedInWindow(t, r)

	t.Run("fields and YAML stay in step", func(t *testing.T) {
		w := browser.in(t).another()
		w.open("/runs/new")
		w.fill("#yaml", "# nightly\ntype: task\ncommands: [make]\nstop_duration: 10m # to save\npriority: 5\n")
		w.holds("#field-priority", "5")
		w.holds("#field-commands", "make")
		w.fill("#field-priority", "70")
		w.holds("#yaml", "# nightly\ntype: task\ncommands: [make]\nstop_duration: 10m # to save\npriority: 70\n")
		w.see("#plan", "Starts now on lab-0")

		w.fill("#field-priority", "700")
		w.see("#field-priority-error", "100")
		w.see("#problems", "Line 5")
		w.follow("#submit-run")
		w.see("#failure", "Nothing was submitted")
		w.holds("#field-priority", "700")

		w.fill("#yaml", "type: [task\n")
		w.await(jsElement("#field-name") + ".disabled")
		w.fill("#yaml", "type: service\n")
		w.await(jsElement("#field-port") + ".checkVisibility()")
		w.see("#field-port-error", "port")
	})

	t.Run("a run is resubmitted with its private values, except those typed anew", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		r.Submit(berthtest.Task("again", `echo "$WORD $KEPT"`).With("env", []string{"WORD=first-value", "KEPT=kept-value"}).With("stop_duration", "90s"))
		first := r.Reach("again", api.RunDone)
		w.open("/runs/again")
		w.follow("#resubmit")
		w.see("#source", "carry over unless you type others: KEPT, WORD")
		require.NotContains(t, inPage[string](w, "document.documentElement.outerHTML"), "first-value")
		w.fill("#field-env", "KEPT\nWORD=second")
		w.follow("#submit-run")
		w.see("#run-status", "done")
		w.see(".log-screen", "second kept-value")
		require.NotEqual(t, first.ID, r.Run("again").ID)
		require.JSONEq(t, string(first.Config), string(r.Run("again").Config))
	})

	t.Run("a name in use is refused and nothing typed is lost", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		r.Hold("taken")
		w.open("/runs/new")
		w.fill("#field-name", "taken")
		w.fill("#field-commands", "echo mine")
		w.see("#plan", "An active run has this name")
		require.NotContains(t, inPage[string](w, jsElement("#plan")+".innerText"), "Starts now")
		w.follow("#submit-run")
		w.see("#failure", "taken")
		w.holds("#field-commands", "echo mine")
	})

	t.Run("an active service is updated in place", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		id := r.Submit(berthtest.Task("served", "echo first", r.Gate("never")).With("type", "service").With("port", 8000)).ID
		w.open("/runs/served")
		w.see("#access", r.URL+"/proxy/services/main/served/")
		w.follow("#resubmit")
		w.fill("#field-commands", "echo second\n"+r.Gate("never"))
		w.see("#plan", "Updates the active run")
		w.follow("#submit-run")
		w.lists("#choose-Replica a", "0", "1")
		w.press("#choose-Replica a:last-child")
		w.lists(".log-screen div", "second")
		require.Equal(t, id, r.Run("served").ID)
	})

	t.Run("Enter alone submits nothing, and Ctrl+Enter does", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		w.open("/runs/new")
		w.fill("#field-name", "early")
		w.do(chromedp.KeyEvent(kb.Enter))
		w.fill("#field-name", "meant")
		w.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
		w.see("h1", "meant")
		require.Equal(t, http.StatusNotFound, r.Send(http.MethodGet, "runs/early", nil).Status)
	})

	t.Run("it works without scripts", func(t *testing.T) {
		w, r := browser.in(t).another(), r.For(t)
		devtools(w, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		w.open("/runs/new")
		w.fill("#field-name", "plain")
		w.fill("#yaml", "type: task\ncommands: [echo from the YAML]\n")
		w.follow("#submit-run")
		r.Reach("plain", api.RunDone)
		require.Equal(t, "from the YAML\n", r.Logs("plain"))
	})
}

func TestBrowserOffersAreInTheOrderOfTheAPI(t *testing.T) {
	t.Parallel()
	provider := cloudtest.Start(t, cloud.VastAI, cloudtest.Options{Offers: []cloudtest.Offer{
		{Number: 1, GPUs: 1, Price: 2.5}, {Number: 2, GPUs: 1, Price: 0.37, Reliability: 0.95}, {Number: 3, GPUs: 1, Price: 0.98},
		{Number: 4, GPUs: 1, Price: 1.2}, {Number: 5, GPUs: 2, Price: 3},
	}})
	backend, err := json.Marshal(provider.Config())
	require.NoError(t, err)
	r := berthtest.Start(t, berthtest.Options{ServerYML: fmt.Sprintf("projects: [{name: main, backends: [%s]}]", backend)})
	r.Apply(berthtest.Config{"type": "fleet", "name": "rented", "nodes": "0..2"})
	var plan api.Plan
	r.API(http.MethodPost, "plan?max_offers=50", berthtest.Task("probe", "true").GPUs(1), &plan)
	var prices []string
	for _, offer := range plan.Offers {
		prices = append(prices, fmt.Sprintf("$%.2f", offer.Price))
	}
	require.Len(t, prices, 4)

	w := signedInWindow(t, r)
	w.open("/runs/new")
	w.fill("#field-resources-gpu", "1")
	w.see("#plan", "Shown 3 of 4 offers")
	w.lists("#plan td b", prices[:3]...)
	w.see("#plan footer", "$0.37")

	w.open("/offers")
	w.fill("#gpu", "1")
	w.press("#search")
	w.lists("#offers td b", prices...)
	w.fill("#max_price", "cheap")
	w.press("#search")
	w.see("#offers", "max_price")
	require.Empty(t, provider.History(), "looking rents nothing")
}
