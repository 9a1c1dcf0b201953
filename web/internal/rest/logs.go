package rest

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

// quietStart is how long a log may take to be refused. After that, a follower is told that it is connected.
const quietStart = 500 * time.Millisecond

func getLogs(c *call, p *app.Project) error {
	request := app.LogRequest{
		Replica: c.optionalInt("replica"), Attempt: c.optionalInt("attempt"), Rank: c.int("job"),
		Follow: c.bool("follow"), Offset: c.int64("offset"), Since: c.time("since"), Tail: c.int64("tail"), Exact: c.bool("exact"),
	}
	if c.bad != nil {
		return c.bad
	}
	log, err := p.OpenLog(c.ctx, c.path("run"), request)
	if err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set(echo.HeaderContentType, echo.MIMETextPlainCharsetUTF8)
	header.Set("X-Accel-Buffering", "no") // asks nginx to pass each piece on
	header.Set(api.HeaderLogReplica, strconv.Itoa(log.Replica))
	header.Set(api.HeaderLogAttempt, strconv.Itoa(log.Attempt))
	header.Set(api.HeaderLogOffset, strconv.FormatInt(log.Offset, 10))
	header.Set(api.HeaderLogSkipped, strconv.FormatInt(log.Skipped, 10))
	header.Set(api.HeaderLogSize, strconv.FormatInt(log.Size, 10))
	header.Set(api.HeaderLogEnded, strconv.FormatBool(log.Ended))

	out := &stream{response: c.Response()}
	defer out.close()
	if request.Follow {
		defer time.AfterFunc(quietStart, func() { _, _ = out.Write(nil) }).Stop()
	}
	return log.Copy(c.ctx, out)
}

// stream sends each write at once. It may be written from any goroutine, and does nothing after close.
type stream struct {
	mu       sync.Mutex
	response *echo.Response
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.response == nil {
		return 0, http.ErrBodyNotAllowed
	}
	n, err := s.response.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(s.response.Writer).Flush()
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.response = nil
}
