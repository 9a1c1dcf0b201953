package rest

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

// strictQueries lists all that the queries of some routes may have. On these, a parameter that went unread, such as
// dry_run, would make a change larger than was meant. Other routes ignore what they do not know, and clients may count on that.
var strictQueries = map[string][]string{
	"POST " + project + "/bulk":              nil,
	"POST " + run + "/rerun":                 nil,
	"DELETE " + project + "/volumes/:volume": {"id"},
}

func (r route) checkQuery(text string) error {
	known, strict := strictQueries[r.method+" "+r.path]
	if !strict {
		return nil
	}
	query, err := url.ParseQuery(text)
	if err != nil {
		return refusal.New(refusal.Invalid, "the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(known) == 0 {
			return refusal.New(refusal.Invalid, "this route takes no parameter %.64q in its query: its options go in the body", name)
		}
		if !slices.Contains(known, name) {
			return refusal.New(refusal.Invalid, "this route takes no parameter %.64q in its query, only %s", name, strings.Join(known, " and "))
		}
	}
	return nil
}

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

// choice reads a parameter that is one of some words, by default the first.
func (c *call) choice(name string, words ...string) string {
	return cmp.Or(parameter(c, name, c.QueryParam(name), strings.Join(words, " or "), func(text string) (string, error) {
		if !slices.Contains(words, text) {
			return "", strconv.ErrSyntax
		}
		return text, nil
	}), words[0])
}

func (c *call) idempotencyKey() string { return c.Request().Header.Get("Idempotency-Key") }

func (c *call) paging() app.Paging {
	return app.Paging{Limit: c.int("limit"), Cursor: c.QueryParam("cursor")}
}

func (c *call) period() app.Period { return app.Period{From: c.time("from"), To: c.time("to")} }
