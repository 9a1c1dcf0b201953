package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// LogCursor is a place in one job's log.
type LogCursor struct {
	Replica, Attempt, Rank int
	Offset                 int64
	// Since and Tail pick the first Offset, and are cleared once the server has named it.
	Since time.Time
	Tail  int64
}

// CopyLog writes a log from the cursor on, with a notice for each gap, and moves the cursor past each byte that was written.
// With follow it returns once the job has ended, and outlasts any outage; without, it outlasts a restart of berthd.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, runID string, at *LogCursor, follow bool) error {
	for wanted := int64(math.MaxInt64); ; {
		var log logExtent
		before := at.Offset
		err := retryTransient(ctx, func() (err error) {
			log, err = c.copyLogOnce(ctx, w, runID, at, follow)
			return err
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && (!Transient(err) || !follow && at.Offset == before):
			return err
		case err == nil && (log.ended || !follow):
			// A reply stops at a gap, so it may not be the last.
			if wanted = min(wanted, log.size); at.Offset >= wanted {
				return nil
			}
		}
	}
}

// logExtent is how a log stood when a reply began.
type logExtent struct {
	size  int64
	ended bool
}

// extentOf takes the reply of a server that does not say for the whole log.
func extentOf(header http.Header) logExtent {
	size, _ := strconv.ParseInt(header.Get(api.HeaderLogSize), 10, 64)
	return logExtent{size: size, ended: header.Get(api.HeaderLogEnded) != "false"}
}

func (c *Client) copyLogOnce(ctx context.Context, w io.Writer, runID string, at *LogCursor, follow bool) (log logExtent, err error) {
	r := c.projectRoute("runs", runID, "logs").withInt("replica", at.Replica).withInt("job", at.Rank).
		with("follow", strconv.FormatBool(follow)).withTime("since", at.Since).with("exact", "true")
	if at.Attempt > 0 {
		r = r.withInt("attempt", at.Attempt)
	}
	if at.Tail > 0 {
		r = r.with("tail", fmt.Sprint(at.Tail))
	}
	if at.Offset > 0 {
		r = r.with("offset", fmt.Sprint(at.Offset))
	}
	request, err := c.newRequest(ctx, http.MethodGet, r, nil)
	if err != nil {
		return log, err
	}
	response, err := c.send(request)
	if err != nil {
		return log, err
	}
	defer func() { _ = response.Body.Close() }()
	start, err := strconv.ParseInt(response.Header.Get(api.HeaderLogOffset), 10, 64)
	if err != nil {
		return log, fmt.Errorf("the log from %s came without %s; a proxy in between must pass that header on", c.entry.URL, api.HeaderLogOffset)
	}
	log = extentOf(response.Header)
	if skipped, _ := strconv.ParseInt(response.Header.Get(api.HeaderLogSkipped), 10, 64); skipped > 0 {
		if _, err := io.WriteString(w, api.GapNotice(skipped, log.ended && start >= log.size)); err != nil {
			return log, err
		}
	}
	if attempt, err := strconv.Atoi(response.Header.Get(api.HeaderLogAttempt)); err == nil {
		at.Attempt = attempt // the offset means nothing in a later one
	}
	at.Offset, at.Since, at.Tail = start, time.Time{}, 0
	return log, c.copyLogBody(w, response.Body, at)
}

// copyLogBody keeps failures to read, which are worth another try, apart from failures to write.
func (c *Client) copyLogBody(w io.Writer, body io.Reader, at *LogCursor) error {
	for buffer := make([]byte, 64<<10); ; {
		n, readErr := body.Read(buffer)
		written, err := w.Write(buffer[:n])
		at.Offset += int64(written)
		switch {
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return c.connectionError(readErr)
		}
	}
}
