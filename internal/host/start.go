package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// markLength gives 60 random bits to the mark that tells a job's processes from all others.
const markLength = 12

// Claim takes a lease's blocks, and is safe to repeat. There is no release: blocks pass from an older
// lease once it has no processes on them, and from then on it can start nothing.
func (h *Host) Claim(ctx context.Context, lease Lease) error {
	if err := lease.check(); err != nil {
		return err
	}
	got, err := h.call(ctx, "claim "+lease.arguments())
	if err != nil {
		return err
	}
	if why, ok := got.first("lost"); ok {
		return fmt.Errorf("%w: %s", ErrLeaseLost, why)
	}
	if why, ok := got.first("busy"); ok {
		return fmt.Errorf("%w: %s", ErrBlocksBusy, why)
	}
	return nil
}

func (l Lease) arguments() string {
	text := strconv.FormatInt(l.ID, 10)
	for _, block := range l.Blocks {
		text += " " + strconv.Itoa(block)
	}
	return text
}

// Start hands a job to a supervisor on the host, at most once for its ID, and is safe to repeat at
// any time. It does not wait for a pull or a clone: Watch reports those, and their failure.
func (h *Host) Start(ctx context.Context, job Job) error {
	if err := job.check(); err != nil {
		return fmt.Errorf("%w: %w", ErrStartFailed, err)
	}
	if err := h.sendArchives(ctx, job); err != nil {
		return err
	}
	var got reply
	err := h.withShell(ctx, func(s *shell) (err error) {
		if h.target.local() {
			makeLocalFolder(s.root, job.ID)
		}
		// The shell must not keep the job's secrets for later supervisors to inherit.
		got, err = s.call(ctx, fmt.Sprintf("spec=%s\nstart %s %s %d %s\nset -- $?; spec=; [ $1 = 0 ]",
			quote(job.spec()), job.ID, rand.Text()[:markLength], time.Now().UnixMilli(), job.Lease.arguments()))
		return err
	})
	if err != nil {
		return asStartFailure(err)
	}
	r := parseRecord(got.all("record"))
	if r.tombstone {
		return ErrStopped
	}
	return r.refusal
}

func asStartFailure(err error) error {
	if failed := new(failure); errors.As(err, &failed) {
		return fmt.Errorf("%w: %w", ErrStartFailed, err)
	}
	return err
}
