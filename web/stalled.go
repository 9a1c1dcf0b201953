package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
)

const (
	// maxReplyPause keeps a client that has stopped reading, such as a log's follower, from holding a connection for ever.
	maxReplyPause = time.Minute
	// replyPiece is how much a client must read in that time.
	replyPiece = 32 << 10
)

// dropIfStalled fails a reply's write, and so ends its handler, once the client has taken nothing for pause.
// A reply may last any time, and so may the silence between its writes.
func dropIfStalled(c echo.Context, pause time.Duration, next echo.HandlerFunc) error {
	reply := c.Response()
	w := &deadlineWriter{ResponseWriter: reply.Writer, controller: http.NewResponseController(reply.Writer), pause: pause}
	reply.Writer = w
	err := next(c)
	if reply.Committed {
		w.arm() // for what the server flushes after the handler
	}
	return err
}

type deadlineWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
	pause      time.Duration
}

// Not every writer has deadlines.
func (w *deadlineWriter) arm()    { _ = w.controller.SetWriteDeadline(time.Now().Add(w.pause)) }
func (w *deadlineWriter) disarm() { _ = w.controller.SetWriteDeadline(time.Time{}) }

func (w *deadlineWriter) Write(data []byte) (written int, err error) {
	defer w.disarm()
	for piece := range slices.Chunk(data, replyPiece) {
		w.arm()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError and Unwrap serve http.ResponseController.
func (w *deadlineWriter) FlushError() error {
	defer w.disarm()
	w.arm()
	return w.controller.Flush()
}

func (w *deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
