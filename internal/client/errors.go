package client

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"syscall"

	"github.com/berth-run/berth/internal/api"
)

// errUnchanged is a 304.
var errUnchanged = errors.New("unchanged")

// outageError is a failure to reach the server, or to hear all of its reply.
type outageError struct {
	server string
	cause  error
}

func (e *outageError) Error() string {
	if errors.Is(e.cause, syscall.ECONNREFUSED) {
		return fmt.Sprintf("nothing listens at %s; start berthd, or correct BERTH_URL or `berth project list`'s address", e.server)
	}
	return fmt.Sprintf("cannot reach berthd at %s: %v", e.server, e.cause)
}

func (e *outageError) Unwrap() error { return e.cause }

func (c *Client) connectionError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s is not trusted: %w; if a private authority signed it, name its certificate in SSL_CERT_FILE", c.entry.URL, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not speak TLS; write its address with http://", c.entry.URL)
	}
	return &outageError{server: c.entry.URL, cause: err}
}

// problem reads an error reply, which a proxy in between may have written.
func (c *Client) problem(response *http.Response) error {
	var problem api.Problem
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_ = json.Unmarshal(body, &problem)
	problem.Status = response.StatusCode
	switch location := response.Header.Get("Location"); {
	case location != "":
		problem.Detail = fmt.Sprintf("%s redirects to %s; use the address that berthd itself answers at", c.entry.URL, location)
	case problem.Status == http.StatusUnauthorized:
		problem.Detail = fmt.Sprintf("%s does not accept this token, which may have expired or been revoked; "+
			"set a new one with BERTH_TOKEN or `berth project add`", c.entry.URL)
	case problem.Detail == "":
		problem.Detail = fmt.Sprintf("%s answered %s; check that this is berthd's address, with the right one of http and https",
			c.entry.URL, response.Status)
	}
	return &problem
}

// Status returns the HTTP status of an error reply, or 0 for any other error.
func Status(err error) int {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Status
	}
	return 0
}

// Transient reports whether the same request may succeed later, as it would after berthd restarts.
func Transient(err error) bool {
	_, outage := errors.AsType[*outageError](err)
	return outage || Status(err) >= http.StatusInternalServerError
}
