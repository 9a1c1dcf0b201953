package readmodel

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
)

// ValueKind is what a Value holds. The kinds are in the order in which they are sorted.
type ValueKind uint8

// The kinds of value.
const (
	Number ValueKind = iota
	Text
	Missing
)

// Value is one cell of a table of results.
type Value struct {
	// Text is as it was written, also for a number.
	Text   string
	Number float64
	Kind   ValueKind
}

// decimal leaves out the other forms that ParseFloat takes, such as nan, inf and 0x1p4.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// ParseValue reads text as a number if it is one, since parameters such as 1e-4 are text.
func ParseValue(text string) Value {
	if number, err := strconv.ParseFloat(text, 64); err == nil && decimal.MatchString(text) {
		return Value{Text: text, Number: number, Kind: Number}
	}
	return Value{Text: text, Kind: Text}
}

// ResultValue reads one of a run's results. Null counts as missing.
func ResultValue(raw json.RawMessage) Value {
	text := string(raw)
	switch {
	case text == "" || text == "null":
		return Value{Kind: Missing}
	case text[0] == '"':
		_ = json.Unmarshal(raw, &text) // it was stored as JSON
	}
	return ParseValue(text)
}

// Compare puts numbers before text and missing values last, whichever way each kind is ordered.
func (v Value) Compare(other Value, descending bool) int {
	within := cmp.Or(cmp.Compare(v.Number, other.Number), cmp.Compare(v.Text, other.Text))
	if descending {
		within = -within
	}
	return cmp.Or(cmp.Compare(v.Kind, other.Kind), within)
}
