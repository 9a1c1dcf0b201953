package spec

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec/internal/document"
)

func writeText[T ~string](text T) *document.Node {
	return &document.Node{Kind: document.Scalar, Text: string(text)}
}

func writeBare(text string) *document.Node {
	return &document.Node{Kind: document.Scalar, Text: text, Bare: true}
}

// writeShort writes a short form, which needs no quotes when it is a plain integer.
func writeShort(text string) *document.Node {
	if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
		return writeBare(text)
	}
	return writeText(text)
}

// exactText is text that stays as written.
var exactText = form[string]{
	read: func(v value) string {
		text, _ := v.raw("text")
		return text
	},
	write:  writeText[string],
	schema: ofType(scalarTypes...),
}

// lineText is one line, without the space around it. It is never empty.
var lineText = exactText.then(func(v value, text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		v.fail("the value is empty", "fill it in or remove it")
	} else if strings.ContainsFunc(text, unicode.IsControl) {
		v.fail("the value holds a line break or another control character", "write it on one line")
	}
	return text
})

// matching is a line that a pattern accepts.
func matching(pattern, want, fix string) form[string] {
	valid := regexp.MustCompile(pattern)
	return lineText.then(func(v value, text string) string {
		if !valid.MatchString(text) {
			v.invalid(want, fix)
		}
		return text
	})
}

const maxWords = 1000

// wordsOf reads a list whose items may also be separated by commas.
func wordsOf[T comparable](f form[T]) form[[]T] {
	words := listOf(f)
	words.read = func(v value) []T {
		var all []T
		seen, count := map[T]bool{}, 0
		for _, item := range v.list() {
			text, ok := item.text("a name")
			if !ok {
				continue
			}
			for part := range strings.SplitSeq(text, ",") {
				if count++; count > maxWords {
					v.fail("more than "+strconv.Itoa(maxWords)+" names are listed", "list fewer")
					return all
				}
				if word := f.read(item.part(part)); !seen[word] {
					seen[word] = true
					all = append(all, word)
				}
			}
		}
		return all
	}
	return words
}

// withCommas lets commas separate the names in a list whose items may also be maps.
func withCommas[T any](f form[[]T]) form[[]T] {
	read := f.read
	f.read = func(v value) []T {
		if v.Kind == document.Scalar && strings.Contains(v.Text, ",") {
			list := &document.Node{Position: v.Position, KeyPosition: v.KeyPosition, Kind: document.List}
			for _, name := range strings.SplitN(v.Text, ",", maxWords) {
				list.Items = append(list.Items, v.part(name).Node)
			}
			v.Node = list
		}
		return read(v)
	}
	return f
}

// enum reads one of some words, or another name for one, in any case and with any separator.
func enum[T ~string](what string, others map[string]T, words ...T) form[T] {
	joined := func(text string) string { return strings.ReplaceAll(keyword(text), "-", "") }
	return form[T]{
		read: func(v value) T {
			text, ok := v.text(what)
			if !ok {
				return ""
			}
			if i := slices.IndexFunc(words, func(word T) bool { return joined(string(word)) == joined(text) }); i >= 0 {
				return words[i]
			}
			word, ok := others[keyword(text)]
			if !ok {
				v.invalid(what, suggest(text, words))
			}
			return word
		},
		write:  writeText[T],
		schema: func() *schema { return &schema{Enum: texts(words)} },
	}
}

var booleanWords = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}

var boolean = form[bool]{
	read: func(v value) bool {
		if _, ok := v.text("true or false"); !ok {
			return false
		}
		on, ok := booleanWords[v.word()]
		if !ok {
			v.invalid("a boolean", "write true or false")
		}
		return on
	},
	write:  func(b bool) *document.Node { return writeBare(strconv.FormatBool(b)) },
	schema: ofType("boolean"),
}

// number reads a number within bounds. It may carry one of the units, as $2.50 and 500 Mbps do.
func number(least, most float64, fix string, units ...string) form[float64] {
	return form[float64]{
		read: func(v value) float64 {
			text, ok := v.text("a number")
			if !ok {
				return 0
			}
			text = strings.ToLower(text)
			for _, unit := range units {
				text = strings.TrimSuffix(strings.TrimPrefix(text, unit), unit)
			}
			f, ok := quantity.Number(text)
			if !ok {
				v.invalid("a number", fix)
			} else if f < least || f > most {
				v.invalid("between "+formatNumber(least)+" and "+formatNumber(most), fix)
				return 0
			}
			return f
		},
		write: func(f float64) *document.Node { return writeBare(formatNumber(f)) },
		schema: func() *schema {
			if len(units) > 0 {
				return &schema{Type: []string{"number", "string"}, Minimum: &least, Maximum: &most}
			}
			return &schema{Type: []string{"number"}, Minimum: &least, Maximum: &most}
		},
	}
}

func integer(least, most int, units ...string) form[int] {
	fix := fmt.Sprintf("write a whole number from %d to %d", least, most)
	f := number(float64(least), float64(most), fix, units...).then(func(v value, f float64) float64 {
		if f != math.Trunc(f) {
			v.invalid("a whole number", fix)
		}
		return f
	})
	return form[int]{
		read:  func(v value) int { return int(f.read(v)) },
		write: func(n int) *document.Node { return writeBare(strconv.Itoa(n)) },
		schema: func() *schema {
			s := f.schema()
			s.Type[0] = "integer"
			return s
		},
	}
}
