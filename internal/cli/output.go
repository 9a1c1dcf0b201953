package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth-run/berth/spec"
)

// plain makes text safe for a terminal: whatever could move the cursor, change colours or reorder
// the line is written as an escape. Names, messages and errors all come from other people or hosts.
func plain(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\t':
			out.WriteByte(' ')
		case r == utf8.RuneError && size == 1, unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// plainLines is plain for text that may have several lines.
func plainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = plain(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n")
}

// printf writes a line of a command's result.
func (a *app) printf(format string, args ...any) {
	_, _ = fmt.Fprintln(a.Stdout, plainLines(fmt.Sprintf(format, args...)))
}

// notef writes a line that is not part of the result, such as progress, to stderr.
func (a *app) notef(format string, args ...any) {
	a.writeStderr(plainLines(localTimes(fmt.Sprintf(format, args...), time.Now())) + "\n")
}

func (a *app) writeStderr(text string) {
	a.stderrLock.Lock()
	defer a.stderrLock.Unlock()
	_, _ = a.Stderr.Write([]byte(text))
}

func (a *app) warn(message string) { a.notef("warning: %s", message) }

func (a *app) printError(err error) {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		for _, problem := range problems {
			a.notef("error: %s", problem)
		}
		return
	}
	a.notef("error: %s", err)
}

// rawInJSON is what a terminal may obey, and JSON need not escape.
var rawInJSON = regexp.MustCompile(`[\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func printJSON[T any](a *app, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := encoded.String()
	if _, shown := terminal(a.Stdout); shown {
		text = rawInJSON.ReplaceAllStringFunc(text, func(raw string) string { return fmt.Sprintf(`\u%04x`, []rune(raw)[0]) })
	}
	_, err := io.WriteString(a.Stdout, text)
	return err
}

// noteOutage is a Watcher's OnOutage.
func (a *app) noteOutage(err error) {
	if err == nil {
		a.notef("berthd answers again.")
		return
	}
	a.notef("Lost berthd, and will keep trying; jobs are not affected. (%s)", err)
}
