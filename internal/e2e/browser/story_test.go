package browser

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserFromSignInToStop(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	r.Submit(r.HoldTask("holder").GPUs(2))
	r.Reach("holder", api.RunRunning)

	w := startChromium(t, r)
	w.open("/runs/new")
	w.signIn("not-the-token")
	w.see("#failure", "token")
	w.signIn(r.Token)
	w.see("h1", "New run")

	w.fill("#field-name", "train")
	w.fill("#field-commands", `printf '\033[32mready\033[0m\n10%%\r50%%'`+"\n"+r.Gate("step")+"\n"+`printf '\r100%%\n'`+"\n"+r.Gate("never"))
	w.fill("#field-resources-gpu", "2")
	w.see("#plan", "holder")
	w.follow("#submit-run")

	w.see("#run-status", "pending")
	w.see(".why", "busy")
	w.see(".why", "holder")
	w.see(".why", berthtest.Get[api.Why](r, "runs/train/why").Message)

	queue := w.another()
	queue.open("/queue")
	queue.lists("#queue .name", "train")
	queue.follow(`#queue header a`)
	queue.see("body", "broker/main")
	queue.press(`a[href*="user-metadata"]`)
	// Temporal UI draws Markdown in frames.
	details := `/Queue: 1 waiting.*train.*Leases: 1 held.*lab-0/s`
	queue.await(`[...document.querySelectorAll("iframe")].some((frame) => ` + details + `.test(frame.contentDocument?.body?.innerText))`)
	queue.open("/temporal/namespaces/default/workflows?query=" + url.PathEscape(`BerthProject="main" AND BerthUser="admin" AND BerthStatus="pending"`))
	queue.see("table", r.Run("train").WorkflowID)
	require.NotContains(t, inPage[string](queue, jsElement("table")+".innerText"), "holder")
	queue.open("/queue")

	r.Release("holder")
	w.see("#run-status", "running")
	w.lists(".log-screen div", "ready", "50%")
	require.Equal(t, "rgb(111, 211, 148)", inPage[string](w, `getComputedStyle(document.querySelector(".log-screen span")).color`))
	r.Release("step")
	w.lists(".log-screen div", "ready", "100%")
	w.lists("#usage figcaption b", "GPU", "GPU memory", "CPU cores", "Memory")
	w.lists("#phases dt", "queue", "start")
	w.fitsAPhone("running")
	queue.see("#queue", "Nobody is waiting")

	w.follow("#workflow")
	w.see("body", r.Run("train").WorkflowID)
	w.press(`a[href*="/history"]`)
	w.see("body", "grant")

	w.open("/runs/train")
	w.follow("#stop")
	w.see("#run-status", "terminated")
	w.see("#run-reason", "stopped_by_user")
	w.see("#events", "Submitted by admin")
}

func TestBrowserCutsABackoffShortAndAborts(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	w := signedInWindow(t, r)
	mended := "[ -e " + r.Path("mended.go") + " ]"
	r.Submit(berthtest.Task("flaky", mended, "trap '' INT TERM", "echo stubborn", r.Gate("never")).With("retry", true))
	w.open("/runs/flaky")
	// The button comes and goes with the backoffs, so it is clicked until one click lands within one.
	r.Until("a retry from the page", func() bool {
		_, _ = tryScript[bool](w, `!window.leaving && (document.querySelector("#retry").click(), window.leaving = true)`)
		return berthtest.Get[api.Page[api.AuditEntry]](r, "audit").Items[0].Action == "run.retry"
	})
	w.await(`!window.leaving && document.readyState === "complete"`) // or the click's navigation would abort the next one
	r.Release("mended")
	w.open("/runs/flaky")
	w.lists(".log-screen div", "stubborn")
	w.follow("#stop")
	w.see("#run-status", "terminating")
	w.follow("#abort")
	w.see("#run-status", "terminated")
	w.open("/audit")
	w.lists("#audit tr:nth-child(-n+3) code", "run.abort", "run.stop", "run.retry")
}
