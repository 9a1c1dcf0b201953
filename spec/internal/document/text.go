package document

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// decodeText returns UTF-8 with plain line feeds and no byte-order mark.
func decodeText(file string, data []byte) (string, error) {
	if wide := wideEncoding(data); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
			return "", &Error{Position{file, 1, 1}, "the file is damaged UTF-16 or UTF-32", "save it as UTF-8"}
		}
		data = decoded
	}
	text := strings.TrimLeft(string(data), "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	for i, r := range text {
		var message string
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			message = fmt.Sprintf("byte 0x%02X is not UTF-8", text[i])
		case r < ' ' && r != '\n' && r != '\t':
			message = fmt.Sprintf("the control character %U is not text", r)
		default:
			continue
		}
		return "", &Error{newCursor(file, text).at(i), message, "save the file as plain UTF-8 text"}
	}
	return text, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their mark, or by the zeros around a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	littleMark, bigMark := data[0] == 0xFF && data[1] == 0xFE, data[0] == 0xFE && data[1] == 0xFF
	switch {
	case data[0] == 0 && data[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case (littleMark || data[1] == 0) && bytes.HasPrefix(data[2:], []byte{0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case littleMark || data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bigMark || data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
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
