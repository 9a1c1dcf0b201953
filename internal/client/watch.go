package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/berth-run/berth/internal/sleep"
)

// longPollSeconds is under the minute after which common proxies give up.
const longPollSeconds = 25

// Watcher follows one thing on the server as it changes.
type Watcher[T any] struct {
	// OnOutage, if set, is told when the server stops answering, and with nil when it answers again.
	OnOutage func(error)

	client *Client
	route  route
	etag   string
	begun  bool
}

// Next returns the thing as it is now, the first time, and from then on once it has changed.
// It outlasts any outage, so an error is final.
func (w *Watcher[T]) Next(ctx context.Context) (T, error) {
	var pause backoff
	for away := false; ; {
		value, err := w.poll(ctx, away)
		if ctx.Err() != nil {
			return value, ctx.Err()
		}
		if Transient(err) != away {
			if away = !away; w.OnOutage != nil && away {
				w.OnOutage(err)
			} else if w.OnOutage != nil {
				w.OnOutage(nil)
			}
		}
		if !away && !errors.Is(err, errUnchanged) {
			return value, err
		}
		if !away {
			pause = 0
		}
		pause.wait(ctx)
	}
}

func (w *Watcher[T]) poll(ctx context.Context, atOnce bool) (T, error) {
	r, header := w.route, http.Header{}
	if w.etag != "" {
		header.Set("If-None-Match", w.etag)
		if !atOnce {
			r = r.withInt("wait", longPollSeconds)
		}
	} else if w.begun { // something in between strips ETags
		_ = sleep.For(ctx, time.Second) // the request fails if ctx has ended
	}
	value, etag, err := exchange[T](ctx, w.client, http.MethodGet, r, none{}, header)
	if err == nil {
		w.etag, w.begun = etag, true
	}
	return value, err
}
