package web

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"
)

func serveImpatiently(t *testing.T, pause time.Duration, handler echo.HandlerFunc) *httptest.Server {
	e := echo.New()
	e.GET("/", func(c echo.Context) error { return dropIfStalled(c, pause, handler) })
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	return server
}

func TestAReaderThatNeverReadsIsDropped(t *testing.T) {
	failed := make(chan error, 1)
	server := serveImpatiently(t, 50*time.Millisecond, func(c echo.Context) (err error) {
		for chunk := make([]byte, 256<<10); err == nil; {
			_, err = c.Response().Write(chunk)
		}
		failed <- err
		return nil
	})
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: berth\r\n\r\n")
	require.NoError(t, err)
	select {
	case err := <-failed:
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	case <-time.After(time.Minute):
		t.Fatal("the handler is still writing")
	}
}

func TestAQuietStreamIsNotDropped(t *testing.T) {
	const pause = time.Second
	server := serveImpatiently(t, pause, func(c echo.Context) error {
		_, err := io.WriteString(c.Response(), "one line")
		c.Response().Flush()
		time.Sleep(pause + pause/5)
		return err
	})
	reply, err := http.Get(server.URL)
	require.NoError(t, err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	require.Equal(t, "one line", string(body))
}
