package host

import (
	"io"
	"net"
	"sync"
	"time"
)

// stream is a two-way byte stream, which may also have CloseWrite.
type stream = io.ReadWriteCloser

// bridgedConn gives a stream what net.Conn promises and an SSH channel lacks: deadlines, and a Close
// that neither blocks nor waits for the other side to wake a reader.
type bridgedConn struct {
	net.Conn          // the reading half
	writes   net.Conn // the writing half
	close    func()
}

// bridge calls closed once the stream is closed.
func bridge(s stream, closed func()) net.Conn {
	reads, fromStream := net.Pipe()
	writes, toStream := net.Pipe()
	flushed := make(chan struct{})
	go func() {
		_, _ = io.Copy(fromStream, s)
		_ = fromStream.Close()
	}()
	go func() {
		defer close(flushed)
		_, _ = io.Copy(s, toStream)
		_ = toStream.Close()
		if half, ok := s.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	return &bridgedConn{Conn: reads, writes: writes, close: sync.OnceFunc(func() {
		_, _ = reads.Close(), writes.Close()
		go func() {
			select {
			case <-flushed:
			case <-time.After(5 * time.Second):
			}
			_ = s.Close()
			closed()
		}()
	})}
}

func (c *bridgedConn) Write(data []byte) (int, error) { return c.writes.Write(data) }

// CloseWrite tells the other side that no more is coming.
func (c *bridgedConn) CloseWrite() error { return c.writes.Close() }

func (c *bridgedConn) Close() error {
	c.close()
	return nil
}

func (c *bridgedConn) SetWriteDeadline(t time.Time) error { return c.writes.SetWriteDeadline(t) }

func (c *bridgedConn) SetDeadline(t time.Time) error {
	_ = c.writes.SetWriteDeadline(t) // fails only once that half is closed
	return c.SetReadDeadline(t)
}
