package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
)

// reserveKiB is the room that a prefetch leaves free. On a disk of under ten times that, it leaves a tenth.
const reserveKiB = 50 << 20

// Prefetched is what became of a prefetch.
type Prefetched string

// The outcomes of a prefetch.
const (
	ImagePresent Prefetched = "present"
	ImagePulled  Prefetched = "pulled"
	// PullBusy means that another pull has the host's turn. That of a job always does.
	PullBusy Prefetched = "busy"
	// PullNoRoom means that the pull was not begun, or was given up, to keep the disk's reserve.
	PullNoRoom Prefetched = "full"
)

// ErrPullFailed comes with Docker's own words.
var ErrPullFailed = errors.New("the pull failed")

// Prefetch pulls an image that the host lacks or whose tag is expected to move, ahead of the job that needs it. Ending ctx ends the pull.
func (h *Host) Prefetch(ctx context.Context, image string, auth *RegistryAuth) (Prefetched, error) {
	var s source
	s.set("image", image)
	s.set("registry", (&Container{Image: image, RegistryAuth: auth}).registryConfig())
	s.flag("moving_tag", hasMovingTag(image))
	s.set("reserve", strconv.Itoa(reserveKiB))
	// The subshell keeps the login from the jobs that this shell starts later.
	got, err := h.call(ctx, "(\n"+script("probe", "prefetch")+s.String()+"prefetch\n)")
	if failed, ok := errors.AsType[*failure](err); ok {
		return "", fmt.Errorf("%w: %.500s", ErrPullFailed, failed.Error())
	}
	outcomes := got.all("outcome")
	if err != nil || len(outcomes) == 0 {
		return "", cmp.Or(err, ErrPullFailed)
	}
	return Prefetched(outcomes[len(outcomes)-1]), nil
}
