package browser

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestPagesSayWhatIsSo(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Args: []string{"--log-limit", "1MB"}})
	browser := signedInWindow(t, r)

	t.Run("a secret that is typed with Enter is masked, and a short one is flagged", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		for name, value := range map[string]string{"W": "a-token\n", "PIN": "123"} {
			w.open("/secrets")
			w.fill("#secret", name)
			w.fill("#value", value)
			w.follow("#set-secret button")
		}
		w.see("#secret-PIN", "too short to be masked")
		r.Submit(berthtest.Task("echo", `echo --key $W ${#W}`).With("env", []string{"W=${{ secrets.W }}"}).Queued())
		r.Reach("echo", api.RunDone)
		require.Equal(t, "--key ******* 7\n", r.Logs("echo"))
	})

	t.Run("a log past the limit is not said to be whole", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		r.Submit(berthtest.Task("noisy", "seq 600000").Queued())
		r.Reach("noisy", api.RunDone)
		w.open("/runs/noisy")
		w.see(".log-screen", "600000")
		w.see(".log-cut", "The download lacks")
	})

	t.Run("a run that would be refused does not start now", func(t *testing.T) {
		w := browser.in(t)
		w.open("/runs/new")
		w.see("#plan", "Starts now")
		w.fill("#field-env", "A=${{ secrets.ABSENT }}")
		w.see("#plan", "It would be refused")
		require.NotContains(t, inPage[string](w, jsElement("#plan")+".innerText"), "Starts now")
	})
}
