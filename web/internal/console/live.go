package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
)

const (
	// streamPause lets a burst of changes share one event.
	streamPause = 200 * time.Millisecond
	// streamRefresh updates what changes with time alone, such as costs and holds, and keeps proxies from closing the stream.
	streamRefresh = 10 * time.Second
)

// streamChanges sends server-sent events without content: "page" when the page should fetch itself again,
// and "log" when a job has more output. The parameter run narrows it to one run, job names the job,
// and slow leaves only the timed refresh, for pages that are costly to make.
func streamChanges(v *visit) error {
	ctx, cancel := v.project.WhileAllowed(v.ctx)
	defer cancel()
	var changed, logged <-chan struct{}
	stop, stopLog := func() {}, func() {}
	if run := v.Query.Get("run"); run != "" {
		changed, stop = v.project.RunChanges(run)
	} else if !v.Query.Has("slow") {
		changed, stop = v.project.Changes()
	}
	defer stop()
	if job := v.Query.Get("job"); job != "" {
		logged, stopLog = v.project.LogChanges(job)
	}
	defer stopLog()

	reply := v.c.Response()
	reply.Header().Set(echo.HeaderContentType, "text/event-stream")
	reply.Header().Set("X-Accel-Buffering", "no")
	refresh := time.NewTicker(streamRefresh)
	defer refresh.Stop()
	// The first event covers what changed between the page's making and this subscription.
	for event := "page"; ; {
		if _, err := fmt.Fprintf(reply, "event: %s\ndata:\n\n", event); err != nil || http.NewResponseController(reply).Flush() != nil {
			return nil // the browser has left
		}
		time.Sleep(streamPause)
		event = "page"
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-refresh.C:
		case <-logged:
			event = "log"
		}
	}
}
