// Package client talks to berthd's API, keeps client.yml, and resolves what a configuration names on this machine.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/version"
)

const (
	// callTimeout bounds every request that has no deadline of its own, but logs and files.
	callTimeout = 2 * time.Minute
	// maxPage is the most items that the server lists at once.
	maxPage = 1000
)

// Client calls one berthd as one user, in one project.
type Client struct {
	entry Entry
	http  *http.Client
}

// New returns a client. A nil transport is the default one.
func New(entry Entry, transport http.RoundTripper) *Client {
	if transport == nil {
		transport = newTransport()
	}
	return &Client{entry: entry, http: &http.Client{
		Transport: transport,
		// Following a redirect would turn a POST into a GET that seems to succeed.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// newTransport notices a dead connection within half a minute, even while a followed log is silent.
func newTransport() *http.Transport {
	dialer := net.Dialer{
		Timeout:         10 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4},
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext,
		TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: 2 * time.Second,
	}
}

// URL returns the server's address, without a final slash.
func (c *Client) URL() string { return c.entry.URL }

// Project returns the project's name.
func (c *Client) Project() string { return c.entry.Name }

func (c *Client) newRequest(ctx context.Context, method string, r route, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.entry.URL+string(r), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.entry.Token)
	request.Header.Set("User-Agent", "berth/"+version.String())
	return request, nil
}

// send returns a response only if it is a success or a 304.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.connectionError(err)
	}
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	return nil, c.problem(response)
}

// none stands for a request or a reply that has no body.
type none struct{}

// exchange sends JSON and decodes the reply, which it leaves zero on a 304. It also returns the reply's ETag.
func exchange[Out, In any](ctx context.Context, c *Client, method string, r route, in In, header http.Header) (out Out, etag string, err error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	var body bytes.Buffer
	if _, empty := any(in).(none); !empty {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false) // escapes could push a configuration over its size limit
		if err := encoder.Encode(in); err != nil {
			return out, "", err
		}
	}
	request, err := c.newRequest(ctx, method, r, &body)
	if err != nil {
		return out, "", err
	}
	if body.Len() > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	for name := range header {
		request.Header.Set(name, header.Get(name))
	}
	response, err := c.send(request)
	if err != nil {
		return out, "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotModified {
		return out, header.Get("If-None-Match"), errUnchanged
	}
	out, err = decode[Out](c, response)
	return out, response.Header.Get("ETag"), err
}

func decode[Out any](c *Client, response *http.Response) (out Out, err error) {
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return out, c.connectionError(err)
	}
	if _, ignored := any(out).(none); ignored && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return out, nil
	}
	if err := json.Unmarshal(reply, &out); err != nil {
		return out, fmt.Errorf("the reply from %s is not Berth's; check the address: %w", c.entry.URL, err)
	}
	return out, nil
}

func call[Out, In any](ctx context.Context, c *Client, method string, r route, in In) (Out, error) {
	out, _, err := exchange[Out](ctx, c, method, r, in, nil)
	return out, err
}

func get[Out any](ctx context.Context, c *Client, r route) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, r, none{})
}

// do is call for a reply that says no more than its status.
func do[In any](ctx context.Context, c *Client, method string, r route, in In) error {
	_, err := call[none](ctx, c, method, r, in)
	return err
}

// postOnce asks again after a lost reply, which the idempotency key makes safe.
func postOnce[Out, In any](ctx context.Context, c *Client, r route, in In, key string) (out Out, err error) {
	err = retryTransient(ctx, func() error {
		out, _, err = exchange[Out](ctx, c, http.MethodPost, r, in, http.Header{"Idempotency-Key": {key}})
		return err
	})
	return out, err
}

// open returns the body of a reply that may take any time to read.
func (c *Client) open(ctx context.Context, r route) (io.ReadCloser, error) {
	request, err := c.newRequest(ctx, http.MethodGet, r, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c *Client) copyBody(ctx context.Context, w io.Writer, r route) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	_, err = io.Copy(w, body)
	return err
}

// pageSize is how many items to ask for next, on the way to a limit that is 0 for all.
func pageSize(limit, have int) int {
	if limit == 0 {
		return maxPage
	}
	return min(maxPage, limit-have)
}

// getPages joins pages until it has limit items, or all if limit is 0.
func getPages[T any](ctx context.Context, c *Client, r route, limit int) (api.Page[T], error) {
	all := api.Page[T]{Items: []T{}}
	for {
		page, err := get[api.Page[T]](ctx, c, r.withInt("limit", pageSize(limit, len(all.Items))).with("cursor", all.NextCursor))
		if err != nil {
			return all, err
		}
		all.Items, all.NextCursor = append(all.Items, page.Items...), page.NextCursor
		if all.NextCursor == "" || limit > 0 && len(all.Items) >= limit {
			return all, nil
		}
	}
}
