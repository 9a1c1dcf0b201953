package browser

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

func TestBrowserVolumes(t *testing.T) {
	t.Parallel()
	provider := cloudtest.Start(t, cloud.AWS, cloudtest.Options{})
	backend, err := json.Marshal(provider.Config())
	require.NoError(t, err)
	r := berthtest.Start(t, berthtest.Options{ServerYML: fmt.Sprintf("projects: [{name: main, backends: [%s]}]", backend)})
	w := signedInWindow(t, r)
	w.open("/volumes")
	w.see("#volumes", "No volumes yet")

	volume, theirs := berthtest.Config{"type": "volume", "backend": "aws", "region": provider.Region()}, provider.PlantVolume(cloudtest.Volume{})
	r.Apply(volume.With("name", "checkpoints").With("size", "500GB").With("auto_cleanup_duration", "30d"))
	r.Apply(volume.With("name", "imagenet").With("volume_id", theirs))
	w.see("#volume-checkpoints", "Deleted if unused until")
	w.see("#volume-imagenet", "Forget")
	w.do(chromedp.EmulateViewport(phoneWidth, 800))
	require.Less(t, inPage[float64](w, jsElement("#volume-checkpoints button")+".getBoundingClientRect().right"), float64(phoneWidth), "Delete is in view")
	w.fitsAPhone("volumes")
	w.open("/costs")
	w.see("#volume-costs", "checkpoints")
	w.fitsAPhone("volume-costs")

	w.open("/volumes")
	w.follow("#volume-checkpoints button")
	w.follow("#volume-imagenet button")
	w.see("#volumes", "No volumes yet")
	require.Len(t, provider.Volumes(), 1)
	require.Equal(t, theirs, provider.Volumes()[0].ID)
}
