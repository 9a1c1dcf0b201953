package browser

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// download presses a link, and returns the file that the browser saves under that name.
func (w *window) download(selector, name string) (content []byte) {
	w.t.Helper()
	folder := w.t.TempDir()
	devtools(w, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder})
	w.press(selector)
	require.NoError(w.t, berthtest.Poll("the download of "+name, func() bool {
		content, _ = os.ReadFile(filepath.Join(folder, name)) // it gets its name once it is whole
		return len(content) > 0
	}))
	return content
}

// choose picks an entry of a menu.
func (w *window) choose(selector, value string) {
	w.t.Helper()
	w.await("(" + jsElement(selector) + ".value = " + jsString(value) + ", " + jsElement(selector) + `.dispatchEvent(new Event("input", { bubbles: true })))`)
}

func TestBrowserRunsExperiments(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	browser := signedInWindow(t, r)

	t.Run("a sweep is submitted, watched, sorted, downloaded from and rerun", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		const page = `<script>document.title = "ran"</script>`
		w.open("/runs/new")
		w.fill("#field-name", "lr")
		w.fill("#field-sweep-grid", `{lr: [1e-4, 3e-3, 0.01, 5e-2], note: ["<b>it's</b>"]}`)
		w.fill("#field-commands", strings.Join([]string{
			r.Gate("train"),
			"[ ${{ sweep.lr }} != 0.01 ] || [ -e " + r.Path("mended") + " ]",
			`printf '{"loss": %s, "steps": 100}' $(echo 10 9.5 1e-1 -2 | cut -d' ' -f$((BERTH_SWEEP_INDEX + 1))) > "$BERTH_RESULTS"`,
			`mkdir model; echo "weights for" ${{ sweep.lr }} > model/weights.txt; printf %s '` + page + `' > 'model/<i>a b#c.html'`,
		}, "\n"))
		w.fill("#field-resources-gpu", "1")
		w.fill("#field-outputs", "model/")
		w.see("#plan", "A sweep of 4 points")
		w.fitsAPhone("sweep-form")
		w.follow("#submit-run")
		first := r.Run("lr")

		w.lists("#counts dd", "0", "0", "0", "2", "2")
		w.fitsAPhone("sweep-running")
		other := w.another()
		other.open("/queue")
		other.see("#queue", "2 points")
		other.open("/")
		other.lists("#runs .name", "lr")
		other.see("#runs", "2 running, 2 waiting")
		other.fitsAPhone("sweep-listed")

		w.follow("#hold")
		r.Until("the hold to reach the broker", func() bool { return berthtest.Get[api.Queue](r, "queue").Total == 0 })
		r.Release("train")
		w.lists("#counts dd", "2", "0", "0", "0", "2")
		w.see(".why", "held")
		w.follow("#release")
		w.see("#run-reason", "points_failed")
		w.lists("#counts dd", "3", "1", "0", "0", "0")

		w.press(`#points th a[title="results.loss"]`)
		w.lists("#points .name", "lr_3", "lr_1", "lr_0", "lr_2")
		w.press(`#points th a[title="results.loss"]`)
		w.lists("#points .name", "lr_0", "lr_1", "lr_3", "lr_2")
		w.lists("#point-3 .number", "5e-2", "<b>it's</b>", "-2", "100")
		w.lists("#plot circle", "lr_0: lr 1e-4, loss 10", "lr_1: lr 3e-3, loss 9.5", "lr_3: lr 5e-2, loss -2")
		w.fitsAPhone("sweep")
		w.choose("#plot-y", "results.steps")
		w.choose("#plot-x", "index")
		w.lists("#plot circle", "lr_0: index 0, steps 100", "lr_1: index 1, steps 100", "lr_3: index 3, steps 100")
		require.Contains(t, string(w.download("#results-csv", "lr-results.csv")), "loss,steps\n0,lr_0,done,1e-4,<b>it's</b>,10,100\n1,")

		w.follow("#point-3 a")
		w.lists("#params dd", "5e-2", "<b>it's</b>")
		w.lists("#results dd", "-2", "100")
		w.lists("#outputs td a", "model/<i>a b#c.html", "model/weights.txt")
		w.fitsAPhone("point")
		require.Equal(t, "weights for 5e-2\n", string(w.download(`#outputs a[href$="weights.txt"]`, "weights.txt")))
		require.Equal(t, page, string(w.download(`#outputs a[href$=".html"]`, "_i_a b#c.html")))
		w.follow("#run-sweep")
		entry, err := tar.NewReader(bytes.NewReader(w.download("#outputs-tar", "lr-outputs.tar"))).Next()
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(entry.Name, "0/model/"), entry.Name)

		r.Write("mended", "")
		w.follow("#rerun-failed")
		w.see("#run-status", "done")
		w.lists("#points .name", "lr_2")
		w.lists("#point-2 .result", "1e-1", "100")
		require.NotEqual(t, first.ID, r.Run("lr").ID)
	})

	t.Run("a pipeline is submitted and drawn", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		stage := func(name, rest string) string { return "type: task\nname: " + name + "\n" + rest + "\n" }
		w.open("/runs/new")
		w.fill("#yaml", strings.Join([]string{
			stage("report", "commands: [ls]\ndepends_on: [prep, {run: train, when: finished}]"),
			stage("prep", "outputs: [data]\ncommands:\n- "+r.Gate("prep")+"\n- mkdir -p data/parts; echo rows > data/set; cd data/parts; touch $(seq 60)"),
			stage("train", "commands: [cat $BERTH_INPUTS/prep/data/set]\ninputs: [prep]"),
			stage("alert", "commands: [ls]\ndepends_on: [{run: train, when: failed}]"),
		}, "---\n"))
		w.lists("#plan .stage", "prep", "train", "report", "alert")
		w.fitsAPhone("pipeline-form")
		w.follow("#submit-run")
		w.lists("#pipeline .name", "prep", "train", "alert", "report")
		w.lists("#pipeline .state", "running", "pending", "pending", "pending")
		w.follow("#stage-" + r.Run("report").ID)
		w.see(".why", "dependency")
		w.lists("#run-dependencies a", "prep", "train")
		w.fitsAPhone("pipeline")
		r.Release("prep")
		w.lists("#pipeline .state", "done", "done", "terminated", "done")

		w.follow("#run-dependencies a")
		w.lists("#outputs td a", "data/")
		w.press("#outputs td a")
		w.lists("#outputs td a", "parts/", "set")
	})

	t.Run("the list changes what its filter selects", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		submit := func(name string) {
			r.Submit(berthtest.Task(name, "true").Queued().GPUs(2))
			r.Reach(name, api.RunPending)
		}
		r.Submit(r.HoldTask("holder").GPUs(2))
		r.Reach("holder", api.RunRunning)
		submit("batch-a")
		submit("batch-b")
		act := func(action string) { w.open("/bulk?name=batch&action=" + action) }
		w.open("/")
		w.fill("[name=name]", "batch")
		w.lists("#runs .name", "batch-b", "batch-a")
		w.follow("#bulk a")
		w.follow(`#actions a[href*="hold"]`)
		w.lists("#chosen .name", "batch-b", "batch-a")
		w.fitsAPhone("bulk")
		submit("batch-later")
		w.follow("#change")
		w.see("#changed", "Held 2 runs")
		w.follow("#back")
		w.lists("#runs tr:has(.held) .name", "batch-b", "batch-a")

		act("priority")
		w.fill("#priority", "7")
		w.follow("#change")
		require.Equal(t, 7, r.Run("batch-later").Priority)
		act("release")
		w.follow("#change")
		w.see("#changed", "Released 2 runs")
		act("stop")
		w.follow("#change")
		for _, name := range []string{"batch-a", "batch-b", "batch-later"} {
			r.Reach(name, api.RunTerminated)
		}
		act("delete")
		w.follow("#change")
		w.follow("#back")
		w.see("#runs", "No run matches")
		require.Equal(t, api.RunRunning, r.Run("holder").Status)
	})
}
