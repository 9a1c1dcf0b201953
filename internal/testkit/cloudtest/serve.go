package cloudtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
)

// object is a JSON document, written out so that the wire format does not come from the clients' own types.
type object map[string]any

type request struct {
	*http.Request
	body []byte
}

// at reports whether the request has that method and path, in which * stands for its ID.
func (r *request) at(method, pattern string) bool {
	before, after, wild := strings.Cut(pattern, "*")
	if !wild {
		return r.Method == method && r.URL.Path == pattern
	}
	id, hasBefore := strings.CutPrefix(r.URL.Path, before)
	id, hasAfter := strings.CutSuffix(id, after)
	r.SetPathValue("id", id)
	return r.Method == method && hasBefore && hasAfter && id != "" && !strings.Contains(id, "/")
}

// asks reports whether the query has no parameter but these.
func (r *request) asks(names ...string) bool {
	for name := range r.URL.Query() {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

func (r *request) bearer() bool { return r.Header.Get("Authorization") == "Bearer "+Secret }

// decode refuses unknown fields.
func decode[T any](data []byte) (T, bool) {
	var body T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	return body, err == nil
}

type reply struct {
	status int
	body   string
	header map[string]string
}

func jsonReply(status int, body object) reply {
	data, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return reply{status: status, body: string(data)}
}

// page returns the items from a cursor on, and the next cursor, which is empty at the end.
func page[T any](items []T, cursor string) ([]T, string) {
	start, _ := strconv.Atoi(cursor)
	start = min(start, len(items))
	if start+pageSize >= len(items) {
		return items[start:], ""
	}
	return items[start : start+pageSize], strconv.Itoa(start + pageSize)
}

// orNull turns an empty string into JSON's null.
func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	answer, fault := c.answer(&request{Request: r, body: body})
	switch fault {
	case Hang, Stall:
		select {
		case <-r.Context().Done():
		case <-c.closing:
		}
		panic(http.ErrAbortHandler)
	case Drop, LoseReply:
		panic(http.ErrAbortHandler)
	}
	for name, value := range answer.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
}

type inProcess struct{ *Cloud }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	p.serve(recorder, r)
	return recorder.Result(), nil
}

func (c *Cloud) answer(r *request) (reply, Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settleVolumes()
	op, handle := c.dialect.route(r)
	if handle == nil {
		c.t.Errorf("%s does not serve %s %s %.80s", c.Type, r.Method, r.URL.Path, r.body)
		return reply{status: http.StatusNotFound}, None
	}
	c.calls[op]++
	if !c.dialect.authorized(r) {
		return c.dialect.refuse(op, BadKey), None
	}
	switch fault := c.nextFault(op); fault {
	case None, LoseReply, Stall:
		return handle(r), fault
	case BadGateway:
		handle(r)
		return reply{status: http.StatusBadGateway, body: "<html><h1>502 Bad Gateway</h1></html>"}, fault
	case Drop, Hang:
		return reply{}, fault
	case ServerError:
		return reply{status: http.StatusInternalServerError, body: "failed to serve " + r.Header.Get("Authorization")}, fault
	case ProxyNotFound:
		return reply{status: http.StatusNotFound, body: "<html><h1>404 Not Found</h1></html>"}, fault
	case EmptyReply:
		if _, xml := c.dialect.(*aws); xml {
			return reply{status: http.StatusOK, body: "<html></html>"}, fault
		}
		return reply{status: http.StatusOK, body: "{}"}, fault
	default:
		return c.dialect.refuse(op, fault), fault
	}
}
