package browser

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserPlansMaintenanceInItsOwnTimeZone(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	instance := func() api.Instance { return berthtest.Get[api.Fleet](r, "fleets/lab").Instances[0] }
	w := signedInWindow(t, r)
	devtools(w, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	const control = "2006-01-02T15:04"
	from := time.Now().Add(48 * time.Hour).Truncate(time.Minute).In(time.FixedZone("JST", 9*3600))
	until := from.Add(time.Hour)

	w.open("/fleets")
	w.fill("#instance", "absent")
	w.fill("#reason", "new <driver>")
	w.await(jsElement("#at") + ".value = " + jsString(from.Format(control)))
	w.await(jsElement("#until") + ".value = " + jsString(until.Format(control)))
	w.follow("#maintenance .primary")
	w.see("#failure", "absent")
	w.holds("#at", from.Format(control))

	w.fill("#instance", "lab-0")
	w.follow("#maintenance .primary")
	w.see(".maintenance", "new <driver>")
	w.see(".maintenance time", from.Format(":04"))
	w.fitsAPhone("maintenance")
	window := instance().Maintenance
	require.WithinDuration(t, from, window.At, 0)
	require.WithinDuration(t, until, window.Until, 0)
	w.follow(".undrain")
	w.await("!" + jsElement(".maintenance"))

	w.fill("#instance", "lab-0")
	w.fill("#gpu", "1")
	w.follow("#maintenance .primary")
	w.lists(".block.closed", "Block 1 takes no jobs")
	w.fitsAPhone("gpu-drained")
}
