package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// pruneEvery is how often a host is searched for old records and archives.
const pruneEvery = time.Hour

// Stop returns at once, and leaves the host to send SIGINT, SIGTERM halfway through the grace and
// SIGKILL at its end. A grace of 0 kills, and a negative one sends SIGINT alone. Of several stops,
// the earliest deadline wins. A job that has not started yet never will.
func (h *Host) Stop(ctx context.Context, jobID string, grace time.Duration) error {
	if err := checkIDs(jobID); err != nil {
		return err
	}
	half := fmt.Sprintf("%.3f", (grace / 2).Seconds())
	if grace == 0 {
		half = "0"
	} else if grace < 0 {
		half = "never"
	}
	_, err := h.call(ctx, fmt.Sprintf("stop_job %s %d %s", jobID, time.Now().UnixMilli(), half))
	return err
}

// Clear kills every job but those that wanted lists, and returns when they are dead. wanted may be nil.
// It is called after the host has listed its jobs, so that one which starts meanwhile is not taken for stale.
func (h *Host) Clear(ctx context.Context, wanted func() ([]string, error)) error {
	got, err := h.call(ctx, "list_live")
	var keep []string
	if err == nil && wanted != nil {
		keep, err = wanted()
	}
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(got.all("job"), func(id string) bool { return slices.Contains(keep, id) })
	for _, id := range stale {
		if err := h.Stop(ctx, id, 0); err != nil {
			return err
		}
	}
	for _, id := range stale {
		if _, err := h.Watch(ctx, id, 0, Observer{}); err != nil && !errors.Is(err, ErrUnknownJob) {
			return err
		}
	}
	return nil
}

// Remove frees the logs, folders and containers of jobs that have ended, and passes over any other. Their records
// stay for two weeks, so a late Start still does nothing. A folder with something mounted in it is left
// for the pruning that follows those two weeks.
func (h *Host) Remove(ctx context.Context, jobIDs ...string) error {
	if err := checkIDs(jobIDs...); err != nil {
		return err
	}
	err := h.withShell(ctx, func(s *shell) error {
		ids := strings.Join(jobIDs, " ")
		if h.target.local() && !mayHaveMounts(jobIDs) && removeLocal(ctx, s, ids) == nil {
			return nil
		}
		_, err := s.call(ctx, "remove "+ids)
		return err
	})
	if err == nil && h.pruneIsDue() {
		_, err = h.call(ctx, "(exec >/dev/null; prune) &")
	}
	return err
}

// removeLocal saves a fork. The script takes over if it fails, as on read-only folders.
func removeLocal(ctx context.Context, s *shell, ids string) error {
	got, err := s.call(ctx, "list_finished "+ids)
	for _, id := range got.all("job") {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.root, "jobs", id)))
	}
	return err
}

// mayHaveMounts leaves any doubt about this machine's jobs to the script's has_mounts.
func mayHaveMounts(jobIDs []string) bool {
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	return err != nil || slices.ContainsFunc(jobIDs, func(id string) bool { return strings.Contains(string(mounts), "/"+id) })
}

func (h *Host) pruneIsDue() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.prunedAt) < pruneEvery {
		return false
	}
	h.prunedAt = time.Now()
	return true
}
