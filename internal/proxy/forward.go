package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-run/berth/internal/refusal"
)

const (
	// maxHeldBody is the size up to which a request's body is read before it is sent on.
	maxHeldBody = 256 << 10
	// A reply that is known to be no longer than smallReply may wait smallReplyPause for the rest of itself, so
	// that its headers and body leave in one write. Every other piece of a reply is sent on at once.
	smallReply      = 4 << 10
	smallReplyPause = 5 * time.Millisecond
	// idleFor is shorter than common servers keep a connection (gunicorn: 2 s), so that a POST does not race with its closing.
	idleFor = 1500 * time.Millisecond
)

// ErrNoReply means that a replica may have got the request, but did not answer it.
var ErrNoReply = errors.New("the service gave no valid reply")

// errMoved ends an exchange that has sent nothing, since another service can take its request.
var errMoved = errors.New("another service takes the request")

type replicaKey struct{}

// newTransport has no timeout on replies: a model may think for minutes before its first byte.
func newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(replicaKey{}).(*replica).dial(ctx)
		},
		DisableCompression: true, MaxIdleConnsPerHost: 256, IdleConnTimeout: idleFor, MaxResponseHeaderBytes: 1 << 20,
	}
}

// Serve passes on a request whose escaped path starts with prefix, which is empty on the service's own origin. If it
// returns an error, it has written nothing. Berth's credentials must have been removed.
func (s *Service) Serve(w http.ResponseWriter, request *http.Request, caller Caller, prefix string) error {
	if err := s.checkRate(request.Context(), caller, strings.TrimPrefix(request.URL.Path, prefix)); err != nil {
		return err
	}
	x := &exchange{service: s, ownOrigin: prefix == ""}
	path := request.URL.EscapedPath()
	if s.config.StripPrefixOrDefault() {
		x.stripped, path = prefix, strings.TrimPrefix(path, prefix)
	}
	x.path = func(*replica) string { return path }
	if request.ContentLength >= 0 && request.ContentLength <= maxHeldBody {
		var err error
		if x.body, err = io.ReadAll(request.Body); err != nil {
			return refusal.New(refusal.Invalid, "the request's body was cut short")
		}
		return x.serve(w, request)
	}
	x.stream = &streamedBody{from: request.Body}
	_ = http.NewResponseController(w).EnableFullDuplex() // the reply may begin before the body has ended
	err := x.serve(w, request)
	if err != nil {
		x.stream.closeIfUnread(w.Header())
	}
	return err
}

// streamedBody is a request's body that is sent on as it comes.
type streamedBody struct {
	from  io.Reader
	ended atomic.Bool
}

func (b *streamedBody) Read(data []byte) (int, error) {
	n, err := b.from.Read(data)
	if errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}

// closeIfUnread makes a reply its connection's last if it comes before the body's end. A read of the
// body may then outlive the handler, and would collide with the next request.
func (b *streamedBody) closeIfUnread(reply http.Header) {
	if b != nil && !b.ended.Load() {
		reply.Set("Connection", "close")
	}
}

// exchange is one request on its way to whichever replica takes it.
type exchange struct {
	service *Service
	// model, unless it is empty, is what the replica must serve.
	model string
	// elsewhere, unless it is nil, reports whether another service has a ready replica for the request.
	elsewhere func() bool
	ownOrigin bool
	// path gives the escaped path that a replica is to see, and stripped is what was taken off its front.
	path     func(*replica) string
	stripped string
	// body is the request's, unless there is a stream.
	body   []byte
	stream *streamedBody

	// replica has the request now. It is the last of tried.
	replica *replica
	tried   []*replica
	began   time.Time
	// counted says that its status has been recorded, and socket that it has become a WebSocket.
	counted, socket bool
}

func (x *exchange) serve(w http.ResponseWriter, request *http.Request) (err error) {
	x.begin()
	defer x.end()
	if err = x.awaitReplica(request.Context()); err == nil {
		err = x.forward(w, request)
	}
	if err != nil && !errors.Is(err, errMoved) {
		x.answered(statusOf(request, err))
	}
	return err
}

func (x *exchange) canMove() bool { return x.elsewhere != nil && x.elsewhere() }

func (x *exchange) forward(w http.ResponseWriter, request *http.Request) (err error) {
	var reverse httputil.ReverseProxy
	reverse = httputil.ReverseProxy{
		Transport: x, Rewrite: x.rewrite, FlushInterval: smallReplyPause, BufferPool: buffers{}, ErrorLog: x.service.entry.proxy.log,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = x.explain(request.Context(), cause) },
		ModifyResponse: func(reply *http.Response) error {
			x.answered(reply.StatusCode)
			confine(reply.Header, x.service.Open(), x.ownOrigin)
			x.stream.closeIfUnread(reply.Header)
			keepSecure(request, reply.Header)
			keepUnder(x.stripped, request.Host, reply.Header)
			if reply.ContentLength < 0 || reply.ContentLength > smallReply {
				reverse.FlushInterval = -1
			}
			return nil
		},
	}
	reverse.ServeHTTP(finalOnly{w}, request)
	return err
}

// explain keeps the cause from the client, who may be anybody: it names hosts.
func (x *exchange) explain(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	run := x.service.run
	slog.DebugContext(ctx, "a service did not answer", "project", run.Project, "run", run.Name, "error", cause)
	switch {
	case !errors.As(cause, &dialError{}):
		return fmt.Errorf("%w; see `berth logs %s`", ErrNoReply, run.Name)
	case x.canMove():
		return errMoved
	default:
		return unavailable("no replica of service %s accepts connections; see `berth logs %[1]s`", run.Name)
	}
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	header := r.Out.Header
	r.Out.URL.RawQuery = r.In.URL.RawQuery // even where Go could not parse it
	header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	if isSecure(r.In) {
		header.Set("X-Forwarded-Proto", "https")
	}
	header.Del("X-Forwarded-Prefix")
	if x.stripped != "" {
		header.Set("X-Forwarded-Prefix", x.stripped)
	}
	header.Del("Expect")
	// After an upgrade to HTTP/2 the service would write headers of its own choosing.
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
		header.Del("Connection")
	}
}

// RoundTrip tries one replica after another, for as long as the request is sure to do no harm by being sent again.
func (x *exchange) RoundTrip(request *http.Request) (reply *http.Response, err error) {
	repeatable := x.stream == nil && (request.Method == http.MethodGet || request.Method == http.MethodHead || request.Method == http.MethodOptions)
	for found := true; found; _, found = x.nextReplica() {
		reply, err = x.service.entry.proxy.transport.RoundTrip(x.addressed(request, x.replica))
		if err == nil || request.Context().Err() != nil || !repeatable && !errors.As(err, &dialError{}) {
			break
		}
	}
	return reply, err
}

func (x *exchange) addressed(request *http.Request, r *replica) *http.Request {
	out := request.WithContext(context.WithValue(request.Context(), replicaKey{}, r))
	escaped := x.path(r)
	// Connections are pooled by the URL's host. The Host header stays the client's.
	out.URL = &url.URL{Scheme: "http", Host: r.job.ID, Path: unescaped(escaped), RawPath: escaped, RawQuery: request.URL.RawQuery}
	if x.stream != nil {
		out.Body = io.NopCloser(x.stream)
		return out
	}
	out.Body, out.ContentLength, out.TransferEncoding = nil, int64(len(x.body)), nil
	if len(x.body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
		out.Body, _ = out.GetBody()
	}
	return out
}

// unescaped takes a path with a stray % as it is.
func unescaped(path string) string {
	if plain, err := url.PathUnescape(path); err == nil {
		return plain
	}
	return path
}

type copyBuffer = [32 << 10]byte

var bufferPool = sync.Pool{New: func() any { return new(copyBuffer) }}

type buffers struct{}

func (buffers) Get() []byte     { return bufferPool.Get().(*copyBuffer)[:] }
func (buffers) Put(data []byte) { bufferPool.Put((*copyBuffer)(data)) }
