// Package rest calls providers' JSON APIs: paced, bounded in time and size, and with errors classified.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/sleep"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 64 << 20
	maxAttempts    = 3
	// maxThrottleWait is the longest Retry-After that a call sits out instead of failing.
	maxThrottleWait = 15 * time.Second
)

// Speed multiplies a provider's documented request rates. Zero means 1.
type Speed float64

// Scale shortens a wait by the speed.
func (s Speed) Scale(d time.Duration) time.Duration {
	return time.Duration(float64(d) / float64(cmp.Or(s, 1)))
}

// Limit allows burst requests at once and then one per gap.
func (s Speed) Limit(gap time.Duration, burst int) *rate.Limiter {
	return rate.NewLimiter(rate.Every(s.Scale(gap)), burst)
}

// Options is how to reach a provider.
type Options struct {
	// Endpoint replaces the provider's base URL.
	Endpoint string
	APIKey   string
	Speed    Speed
	// Transport replaces the default one.
	Transport http.RoundTripper
}

// Classifier reads a failed reply's body. If the kind is empty, the status decides.
type Classifier func(status int, body []byte) (kind backend.ErrorKind, message string)

// Client calls one provider account.
type Client struct {
	options  Options
	classify Classifier
	http     *http.Client

	mu         sync.Mutex
	quietUntil time.Time // from Retry-After, which binds every caller
}

// New returns a client for the API at baseURL, unless options name another.
func New(baseURL string, options Options, classify Classifier) *Client {
	options.Endpoint = strings.TrimRight(cmp.Or(options.Endpoint, baseURL), "/")
	// A redirect could resend a create, or turn it into a GET that seems to succeed.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{options: options, classify: classify, http: &http.Client{Transport: options.Transport, CheckRedirect: noRedirect}}
}

// Call is one request.
type Call struct {
	Method string
	Path   string
	Query  url.Values
	// Body is sent as JSON unless nil.
	Body any
	// Limits are waited for, in order, before each attempt.
	Limits []*rate.Limiter
	// Once marks a request that must not be repeated if it may have taken effect.
	Once bool
	// Secrets are masked in errors, as the API key always is.
	Secrets []string
	// ReplyHeader, unless nil, is set to that of the last reply.
	ReplyHeader *http.Header
}

// statusError is a reply that reports a failure.
type statusError struct {
	status  int
	body    []byte
	message string
}

func (e *statusError) Error() string { return "HTTP " + strconv.Itoa(e.status) + ": " + e.message }

// Failure returns the failed reply behind err, if it has that status.
func Failure(err error, status int) (body []byte, ok bool) {
	if e, found := errors.AsType[*statusError](err); found && e.status == status {
		return e.body, true
	}
	return nil, false
}

// Do makes the call and decodes its reply into a T.
func Do[T any](ctx context.Context, c *Client, call Call) (T, error) {
	var reply T
	body, err := c.Send(ctx, call)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, backend.Errorf(backend.Transient, "the reply to %s %s is not what was expected: %w", call.Method, call.Path, err)
	}
	return reply, nil
}

// Send makes the call, repeating it a few times where that is safe, and returns the reply's body.
func (c *Client) Send(ctx context.Context, call Call) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		body, err := c.attempt(ctx, call)
		kind := backend.KindOf(err)
		repeatable := kind == backend.Unavailable || (kind == backend.Transient && !call.Once)
		if !repeatable || errors.Is(err, ErrGaveWay) || attempt == maxAttempts || sleep.For(ctx, c.options.Speed.Scale(time.Duration(attempt)*time.Second)) != nil {
			return body, err
		}
	}
}

func (c *Client) attempt(ctx context.Context, call Call) ([]byte, error) {
	if err := c.awaitTurn(ctx, call.Limits); err != nil {
		return nil, backend.Errorf(backend.Unavailable, "%w: %w", ErrThrottled, err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := c.request(ctx, call)
	if err != nil {
		return nil, backend.Errorf(backend.Invalid, "build the request: %w", err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		if !connected.Load() {
			return nil, backend.Errorf(backend.Unavailable, "%w", err)
		}
		return nil, backend.Errorf(backend.Transient, "%w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, backend.Errorf(backend.Transient, "read the reply to %s %s: %w", call.Method, call.Path, err)
	}
	if call.ReplyHeader != nil {
		*call.ReplyHeader = response.Header
	}
	if response.StatusCode/100 == 2 {
		return body, nil
	}
	err = c.Error(response.StatusCode, body, call.Secrets...)
	if errors.Is(err, ErrThrottled) { // and not a quota on one kind of request, which leaves the others free
		c.noteRetryAfter(response)
	}
	return nil, err
}

func (c *Client) request(ctx context.Context, call Call) (*http.Request, error) {
	var body io.Reader
	if call.Body != nil {
		data, err := json.Marshal(call.Body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	target := c.options.Endpoint + call.Path
	if len(call.Query) > 0 {
		target += "?" + call.Query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, call.Method, target, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.options.APIKey)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "berth")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, nil
}

func (c *Client) noteRetryAfter(response *http.Response) {
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	if err != nil || response.StatusCode != http.StatusTooManyRequests {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Capped, so that one wild header cannot put off deleting machines for a day.
	c.quietUntil = time.Now().Add(c.options.Speed.Scale(time.Duration(min(seconds, 300)) * time.Second))
}

// Error classifies a failed reply, including one that came with a 2xx status.
func (c *Client) Error(status int, body []byte, secrets ...string) error {
	kind, message := c.classify(status, body)
	message = cmp.Or(message, string(body), http.StatusText(status))
	message = Tidy(message, append([]string{c.options.APIKey}, secrets...)...)
	failure := &statusError{status: status, body: body, message: message}
	if kind = cmp.Or(kind, kindOfStatus(status)); kind == backend.Unavailable && status < http.StatusInternalServerError {
		return backend.Errorf(kind, "%w: %w", ErrThrottled, failure)
	}
	if kind == backend.Quota { // a balance or a cap, neither of which is by region
		return offers.Scope{}.Refuse(backend.Errorf(kind, "%w", failure))
	}
	return backend.Errorf(kind, "%w", failure)
}

func kindOfStatus(status int) backend.ErrorKind {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return backend.Auth
	case status == http.StatusPaymentRequired:
		return backend.Quota
	case status == http.StatusTooManyRequests:
		return backend.Unavailable
	case status/100 == 4 && status != http.StatusRequestTimeout && status != 499:
		return backend.Invalid
	}
	return backend.Transient
}

// Tidy makes a provider's text fit to show: secrets masked, on one line, and short.
func Tidy(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	runes := []rune(strings.Join(strings.FieldsFunc(text, blank), " "))
	if len(runes) > 300 {
		return string(runes[:300]) + "…"
	}
	return string(runes)
}
