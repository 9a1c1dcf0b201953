package document

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText returns UTF-8 with plain line feeds. A file is UTF-8 unless its byte-order mark says UTF-16.
func decodeText(file string, data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", err
	}
	// The decoder puts U+FFFD in place of what it cannot read.
	converted := !utf8.Valid(data) && utf8.ValidString(text)
	text = strings.ReplaceAll(strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\r\n", "\n"), "\r", "\n")
	for i, r := range text {
		var message string
		switch {
		case r == utf8.RuneError && converted:
			message = "the file is marked as UTF-16, and is damaged here"
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			message = fmt.Sprintf("byte 0x%02X is not UTF-8", text[i])
		case r == 0:
			message = "a zero byte is not text: the file may be UTF-32, or UTF-16 without a byte-order mark"
		case r < ' ' && r != '\n' && r != '\t':
			message = fmt.Sprintf("the control character %U is not text", r)
		default:
			continue
		}
		return "", &Error{newCursor(file, text).at(i), message, "save the file as plain UTF-8 text"}
	}
	return text, nil
}

// cursor turns rising byte offsets into positions, in one pass over the text.
type cursor struct {
	text     string
	offset   int
	position Position
}

func newCursor(file, text string) *cursor { return &cursor{text: text, position: Position{file, 1, 1}} }

func (c *cursor) at(offset int) Position {
	for c.offset < min(offset, len(c.text)) {
		c.step()
	}
	return c.position
}

// seek moves forward to a position and returns the text from there on, or nothing if it is behind.
func (c *cursor) seek(to Position) string {
	for c.offset < len(c.text) && (c.position.Line < to.Line || c.position.Line == to.Line && c.position.Column < to.Column) {
		c.step()
	}
	if c.position != to {
		return ""
	}
	return c.text[c.offset:]
}

func (c *cursor) step() {
	r, size := utf8.DecodeRuneInString(c.text[c.offset:])
	c.offset += size
	c.position.Column++
	if r == '\n' {
		c.position.Line, c.position.Column = c.position.Line+1, 1
	}
}
