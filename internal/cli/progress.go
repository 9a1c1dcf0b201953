package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/berth-run/berth/internal/client/pack"
)

// worthShowing is the size below which a step is over before anyone could read about it.
const worthShowing = 1 << 20

type noProgress struct{ io.Writer }

func (noProgress) Close() error { return nil }

// progress is a client.Progress: a bar on a terminal, and one line elsewhere.
func (a *app) progress(step string, bytes int64) io.WriteCloser {
	if bytes < worthShowing {
		return noProgress{io.Discard}
	}
	if _, ok := terminal(a.Stderr); !ok {
		a.notef("%s (%s)", step, pack.FormatSize(bytes))
		return noProgress{io.Discard}
	}
	return progressbar.NewOptions64(bytes,
		progressbar.OptionSetWriter(a.Stderr), progressbar.OptionSetDescription(plain(step)),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionUseIECUnits(true),
		progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
