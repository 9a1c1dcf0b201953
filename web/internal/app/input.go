package app

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// grammar is the form that one kind of name must have.
type grammar struct {
	subject string
	pattern *regexp.Regexp
	rule    string
}

var (
	projectName = grammar{"a project's name", regexp.MustCompile(`^[a-z][a-z0-9-]{1,40}$`),
		"2 to 41 lower-case letters, digits and hyphens, starting with a letter"}
	userName = grammar{"a user's name", regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,63}$`),
		"1 to 64 lower-case letters, digits and . _ @ -, starting with a letter or a digit"}
	secretName = grammar{"a secret's name", regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,199}$`),
		"1 to 200 letters, digits, underscores and hyphens, not starting with a hyphen"}
	tokenName      = grammar{"a token's name", regexp.MustCompile(`^[\pL\pM\pN\pP\pS ]{0,100}$`), "at most 100 printable characters"}
	uploadHash     = grammar{"an upload's name", regexp.MustCompile(`^[0-9a-f]{64}$`), "its SHA-256, as 64 lower-case hex digits"}
	idempotencyKey = grammar{"an Idempotency-Key", regexp.MustCompile(`^[ -~]{0,255}$`), "at most 255 printable ASCII characters"}
)

func (g grammar) check(name string) error {
	if !utf8.ValidString(name) || !g.pattern.MatchString(name) {
		return refusal.New(refusal.Invalid, "%.64q cannot be %s: use %s", name, g.subject, g.rule)
	}
	return nil
}

// checkText refuses what PostgreSQL cannot compare, and no name can hold.
func checkText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return refusal.New(refusal.Invalid, "%.64q is not text: it has a NUL or is not UTF-8", text)
		}
	}
	return nil
}

// The sizes of a page.
const (
	defaultLimit = 100
	MaxLimit     = 1000
)

// Paging asks for one page of a list. The zero value is the first defaultLimit items.
type Paging struct {
	Limit  int
	Cursor string
}

func pageSize(limit int) (int, error) {
	if limit == 0 {
		return defaultLimit, nil
	}
	return limit, checkRange("limit", limit, 1, MaxLimit)
}

func checkRange(name string, value, least, most int) error {
	if value < least || value > most {
		return refusal.New(refusal.Invalid, "%s must be from %d to %d, not %d", name, least, most, value)
	}
	return nil
}

// keyset reads a cursor that is the key of the previous page's last row.
func (p Paging) keyset() (before int64, limit int, err error) {
	if p.Cursor != "" {
		if before, err = strconv.ParseInt(p.Cursor, 10, 64); err != nil || before <= 0 {
			return 0, 0, p.badCursor()
		}
	}
	limit, err = pageSize(p.Limit)
	return before, limit, err
}

func (p Paging) badCursor() error {
	return refusal.New(refusal.Invalid, "%.64q is not a cursor of this list: pass back next_cursor unchanged", p.Cursor)
}

// convert maps rows to a slice that is never nil, so that JSON has [] for none.
func convert[Row, Item any](rows []Row, item func(Row) Item) []Item {
	items := make([]Item, len(rows))
	for i, row := range rows {
		items[i] = item(row)
	}
	return items
}

func checkType(config spec.Config, wanted spec.Type) error {
	if config.Type() != wanted {
		return refusal.New(refusal.Invalid, "this is the configuration of a %s, not of a %s", config.Type(), wanted)
	}
	return nil
}
