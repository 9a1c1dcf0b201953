package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

const trainingLog = `for epoch in $(seq 1000); do
	loss=$(awk "BEGIN { printf \"%.4f\", 0.4 + 2 / (1 + $epoch / 5) }")
	printf '\r\033[K\033[90m%s\033[0m \033[32mINFO\033[0m epoch %d  loss \033[33m%s\033[0m\n' $(date +%T) $epoch $loss
	[ $((epoch % 4)) != 0 ] || printf '\033[90m%s\033[0m \033[34mSAVE\033[0m checkpoints/epoch-%d.pt\n' $(date +%T) $epoch
	printf 'epoch %d  40%% \033[36m████████████\033[0m                   200/500' $((epoch + 1))
	sleep 5
done`

const sweepResults = `awk -v lr=${{ sweep.lr }} -v seed=${{ sweep.seed }} 'BEGIN {
	loss = 0.33 + (log(lr / 0.001) / 6.6) ^ 2 + 0.017 * seed
	printf "{\"loss\": %.4f, \"accuracy\": %.4f}", loss, 1 - loss / 4
}' > "$BERTH_RESULTS"`

// TestPicturesForTheDocs stages and saves those of docs/images.
func TestPicturesForTheDocs(t *testing.T) {
	folder := os.Getenv("BERTH_TEST_PICTURES")
	if folder == "" {
		t.Skip("BERTH_TEST_PICTURES names no folder")
	}
	provider := cloudtest.Start(t, cloud.VastAI, cloudtest.Options{SSH: true, Offers: []cloudtest.Offer{{Number: 1, GPUs: 2, Price: 3.9}}})
	backend, err := json.Marshal(provider.Config())
	require.NoError(t, err)
	r := berthtest.Start(t, berthtest.Options{ServerYML: fmt.Sprintf("projects: [{name: main, backends: [%s]}]", backend)})
	hosts := make([]*sshtest.Server, 4)
	for i := range hosts {
		hosts[i] = sshtest.Start(t, sshtest.Config{Address: fmt.Sprint("127.0.0.", i+2), GPUs: 8, Env: []string{"DOCKER_HOST=unix://" + r.Path("no-docker.sock")}})
	}
	r.Apply(berthtest.SSHFleet("cluster", hosts...).With("reserve_after", "1s"))
	r.Apply(berthtest.Config{"type": "fleet", "name": "burst", "nodes": "0..1"})
	users := []*berthtest.Rig{r.AddMember("user-1", api.RoleUser), r.AddMember("user-2", api.RoleUser), r.AddMember("user-3", api.RoleUser)}
	task := func(name string, gpus int, commands ...string) berthtest.Config {
		return berthtest.Task(name, append(commands, "sleep 600")...).Queued().GPUs(gpus).With("fleets", []string{"cluster"})
	}
	start := func(user int, config berthtest.Config) { r.Reach(users[user].Submit(config).Name, api.RunRunning) }
	w := signedInWindow(t, r)
	save := func(name, path, theme string, height int64, ready string) {
		w.do(chromedp.EmulateViewport(1280, height))
		w.open(path)
		w.await(ready)
		w.await("document.documentElement.dataset.theme = " + jsString(theme))
		picture, err := chromedp.Run(w.ctx, chromedp.CaptureScreenshot())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}

	start(0, task("llama-sft", 8, trainingLog).With("nodes", 2).With("priority", 60))
	start(1, task("embed-corpus", 7))
	start(1, task("eval-mmlu", 4))
	r.Submit(task("lr", 1).With("sweep", berthtest.Config{"grid": berthtest.Config{
		"lr": []string{"1e-5", "3e-5", "1e-4", "3e-4", "1e-3", "3e-3", "1e-2", "3e-2"}, "seed": "0..2",
	}}).With("commands", []string{"[ $BERTH_SWEEP_INDEX != 7 ]", "[ $BERTH_SWEEP_INDEX -lt 18 ] || sleep 600", sweepResults}))
	save("sweep", "/runs/lr?sort=results.loss", "light", 812, `[...document.querySelectorAll("#counts dd")].map((e) => e.textContent).join() === "17,1,0,5,1"`)
	r.CLI("stop", "-x", "-y", "--wait", "lr")

	start(2, task("distill", 2))
	start(0, task("ablation", 2).With("fleets", []string{"burst"}))
	users[2].Submit(task("pretrain-7b", 8).With("priority", 50))
	save("fleets", "/fleets", "light", 724, `document.body.innerText.includes("Reserved for")`)

	for _, load := range []int{84, 91, 78, 88, 82, 90, 79} { // the charts need samples
		for _, host := range hosts {
			require.NoError(t, host.SetGPULoad(load))
		}
		time.Sleep(10 * time.Second)
	}
	save("run", "/runs/llama-sft", "dark", 920, `document.body.innerText.includes("200/500")`)
}
