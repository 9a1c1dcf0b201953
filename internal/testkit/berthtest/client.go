package berthtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

// Client speaks plain HTTP to a berthd. It shares no code with berth, so that tests see what is on the wire.
type Client struct {
	URL     string
	Token   string
	Project string
	HTTP    *http.Client
}

// NewClient returns a client for project main that follows no redirects.
func NewClient(url, token string) Client {
	return Client{URL: url, Token: token, Project: "main", HTTP: &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// As returns a client with another token, or with none.
func (c Client) As(token string) Client {
	c.Token = token
	return c
}

// Request is one HTTP request.
type Request struct {
	Method string
	// Path is below the project, as in "runs/hello", unless it starts with a slash.
	Path string
	// Body is sent as YAML if it is a string, as it is if it is bytes, and otherwise as JSON.
	Body   any
	Header http.Header
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request. Any status is a reply, not an error.
func (c Client) Do(request Request) (Reply, error) {
	body, contentType, err := encode(request.Body)
	if err != nil {
		return Reply{}, err
	}
	if !strings.HasPrefix(request.Path, "/") {
		request.Path = "/api/v1/projects/" + c.Project + "/" + request.Path
	}
	r, err := http.NewRequest(request.Method, c.URL+request.Path, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if c.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if contentType != "" {
		r.Header.Set("Content-Type", contentType)
	}
	maps.Copy(r.Header, request.Header)
	response, err := c.HTTP.Do(r)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

func encode(body any) (data []byte, contentType string, err error) {
	switch body := body.(type) {
	case nil:
		return nil, "", nil
	case string:
		return []byte(body), "application/yaml", nil
	case []byte:
		return body, "application/octet-stream", nil
	}
	data, err = json.Marshal(body)
	return data, "application/json", err
}

// Call sends a request that must succeed, and decodes the reply into result unless that is nil.
func (c Client) Call(method, path string, body, result any) error {
	reply, err := c.Do(Request{Method: method, Path: path, Body: body})
	switch {
	case err != nil:
		return err
	case reply.Status >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply.Body, result)
}
