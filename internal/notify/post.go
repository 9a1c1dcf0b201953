package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/version"
)

// post makes one attempt. Its error is shown to users, so it has no part of the URL, nor of the reply, which may repeat the URL.
func (s *Sender) post(ctx context.Context, d store.Delivery) (retryAfter time.Duration, err error) {
	body, err := encode(d.Message.V, d.Format, s.ConsoleURL)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, bytes.NewReader(body))
	if err != nil {
		return 0, withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "berthd/"+version.String())
	request.Header.Set(api.HeaderMessageID, d.Message.V.ID)
	client := http.Client{
		Transport: s.Transport,
		// Only the admin says where messages go.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Do(request)
	if err != nil {
		return 0, withoutAddress(err)
	}
	defer func() { _ = reply.Body.Close() }()
	_, _ = io.CopyN(io.Discard, reply.Body, 4<<10) // so that the connection is used again

	answer := strings.TrimSpace(fmt.Sprintf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))
	switch reply.StatusCode / 100 {
	case 2:
		return 0, nil
	case 3:
		answer += ", and redirects are not followed"
	}
	return parseRetryAfter(reply.Header.Get("Retry-After")), errors.New(answer)
}

// parseRetryAfter reads seconds or a date. Anything else asks for no wait.
func parseRetryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // a number that is too large gives the largest
	return time.Duration(seconds) * time.Second
}

// withoutAddress names the cause of a failed request. The errors of net/http quote the URL, and those of net the host.
func withoutAddress(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host name could not be resolved")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it did not answer within %s", requestTimeout)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate is untrusted, expired or for another host")
	case errors.Is(err, http.ErrSchemeMismatch):
		return http.ErrSchemeMismatch
	case errors.Is(err, io.EOF):
		return errors.New("it closed the connection without an answer")
	default:
		return errors.New("the request got no valid HTTP answer")
	}
}
