package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
)

// path returns a parameter of the path, which echo leaves escaped if the client chose its own escaping.
func (c *call) path(name string) string {
	if c.Request().URL.RawPath != "" {
		if plain, err := url.PathUnescape(c.Param(name)); err == nil {
			return plain
		}
	}
	return c.Param(name)
}

// parameter reads one parameter of the query, or gives the zero value and sets c.bad.
func parameter[T any](c *call, name, text, wanted string, parse func(string) (T, error)) (value T) {
	if text == "" {
		return value
	}
	parsed, err := parse(text)
	if err == nil {
		return parsed
	}
	if c.bad == nil {
		c.bad = refusal.New(refusal.Invalid, "%s must be %s, not %.64q", name, wanted, text)
	}
	return value
}

const wholeNumber = "a whole number, 0 or more"

func parseInt(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 31)
	return int(number), err
}

func (c *call) int(name string) int {
	return parameter(c, name, c.QueryParam(name), wholeNumber, parseInt)
}

func (c *call) intOr(name string, unset int) int {
	if c.QueryParam(name) == "" {
		return unset
	}
	return c.int(name)
}

func (c *call) optionalInt(name string) *int {
	if c.QueryParam(name) == "" {
		return nil
	}
	return new(c.int(name))
}

func (c *call) int64(name string) int64 {
	return parameter(c, name, c.QueryParam(name), wholeNumber, func(text string) (int64, error) {
		number, err := strconv.ParseUint(text, 10, 63)
		return int64(number), err
	})
}

func (c *call) bool(name string) bool {
	return parameter(c, name, c.QueryParam(name), "true or false", strconv.ParseBool)
}

func (c *call) time(name string) time.Time {
	return parameter(c, name, c.QueryParam(name), "a time such as 2030-01-31T09:00:00Z, or a date", func(text string) (time.Time, error) {
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return day, nil
		}
		return time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // an offset's + that was not escaped
	})
}

func (c *call) paging() app.Paging {
	return app.Paging{Limit: c.int("limit"), Cursor: c.QueryParam("cursor")}
}

func (c *call) period() app.Period { return app.Period{From: c.time("from"), To: c.time("to")} }

// boundedBody refuses a body over its limit, before any of it is sent if its length is declared.
type boundedBody struct {
	body     io.Reader
	deadline *http.ResponseController
	tooLarge error
}

// maxBodyPause keeps a sender that has gone quiet from holding a connection for ever.
const maxBodyPause = time.Minute

func (c *call) body(limit int64, tooLarge error) (io.Reader, error) {
	if c.Request().ContentLength > limit {
		return nil, tooLarge
	}
	writer := c.Response().Writer
	return &boundedBody{body: http.MaxBytesReader(writer, c.Request().Body, limit), deadline: http.NewResponseController(writer), tooLarge: tooLarge}, nil
}

func (b *boundedBody) Read(into []byte) (int, error) {
	_ = b.deadline.SetReadDeadline(time.Now().Add(maxBodyPause)) // not every writer has deadlines
	n, err := b.body.Read(into)
	_ = b.deadline.SetReadDeadline(time.Time{})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return n, b.tooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, refusal.New(refusal.Invalid, "the request's body was cut short: %v", err)
	}
	return n, err
}

func (c *call) readAll(limit int64, tooLarge error) ([]byte, error) {
	body, err := c.body(limit, tooLarge)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

var (
	errLargeConfig = refusal.New(refusal.TooLarge, "a configuration may be 1 MiB at most: send large scripts and data as files")
	errLargeJSON   = refusal.New(refusal.TooLarge, "this request's body may be 64 KiB at most")
)

// config reads a configuration. JSON is YAML too, so the Content-Type does not matter.
func (c *call) config() (config spec.Config, warnings []spec.Problem, err error) {
	data, err := c.readAll(spec.MaxSize, errLargeConfig)
	if err != nil {
		return spec.Config{}, nil, err
	}
	return spec.Parse("", data)
}

// decode reads a JSON object. An empty body is an empty object.
func decode[T any](c *call) (value T, err error) {
	data, err := c.readAll(64<<10, errLargeJSON)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return value, err
	}
	if !utf8.Valid(data) { // the decoder would change it without a word
		return value, refusal.New(refusal.Invalid, "the body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, refusal.New(refusal.Invalid, "the body is not what this route takes: %s", explainJSON(err))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return value, refusal.New(refusal.Invalid, "the body has more after its JSON object")
	}
	return value, nil
}

// explainJSON words a decoder's error without Go's types, and without quoting a value that may be a secret.
func explainJSON(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		switch mismatch.Type.Kind() {
		case reflect.Struct:
			return "it must be a JSON object"
		case reflect.String:
			return mismatch.Field + " must be a string"
		case reflect.Bool:
			return mismatch.Field + " must be true or false"
		default:
			return mismatch.Field + " must be a whole number"
		}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "it is not JSON at byte " + strconv.FormatInt(syntax.Offset, 10)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
