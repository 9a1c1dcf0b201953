package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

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
	c.configText = data
	return spec.Parse("", data)
}

// located gives lines to the faults that the server has found in a policy or a pool.
func (c *call) located(err error) error { return spec.Locate("", c.configText, err) }

// pipeline reads one or more configurations.
func (c *call) pipeline() (configs []spec.Config, warnings []spec.Problem, err error) {
	data, err := c.readAll(spec.MaxSize, errLargeConfig)
	if err != nil {
		return nil, nil, err
	}
	return spec.ParseAll("", data)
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
			return cmp.Or(mismatch.Field, "it") + " must be a JSON object"
		case reflect.Slice:
			return mismatch.Field + " must be a list"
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
