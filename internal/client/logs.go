package client

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// CopyLog writes a log from the cursor on, and moves the cursor past each byte that was written. With follow it
// returns once the job has ended, and outlasts any outage; without, it outlasts a restart of berthd.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, runID string, at *LogCursor, follow bool) error {
	for {
		before := at.Offset
		err := insist(ctx, func() error { return c.copyLogOnce(ctx, w, runID, at, follow) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !Transient(err) || !follow && at.Offset == before {
			return err
		}
	}
}

func (c *Client) copyLogOnce(ctx context.Context, w io.Writer, runID string, at *LogCursor, follow bool) error {
	r := c.projectRoute("runs", runID, "logs").withInt("replica", at.Replica).withInt("job", at.Rank).
		with("follow", strconv.FormatBool(follow)).withTime("since", at.Since)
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
		return err
	}
	response, err := c.send(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	start, err := strconv.ParseInt(response.Header.Get(api.HeaderLogOffset), 10, 64)
	if err != nil {
		return fmt.Errorf("the log from %s came without %s; a proxy in between must pass that header on", c.entry.URL, api.HeaderLogOffset)
	}
	at.Offset, at.Since, at.Tail = start, time.Time{}, 0
	return c.pump(w, response.Body, at)
}

// pump keeps failures to read, which are worth another try, apart from failures to write.
func (c *Client) pump(w io.Writer, body io.Reader, at *LogCursor) error {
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
