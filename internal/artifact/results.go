package artifact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
)

// stringOrNotANumber matches strings too, so that what is in one is passed over.
var stringOrNotANumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// ParseResults reads what a job wrote to BERTH_RESULTS, and keeps as much as it can. Each warning names something that was
// lost. mask hides secrets in a text.
func ParseResults(file string, mask func(string) string) (results api.Results, warnings []string) {
	object, replaced, err := decodeResults(file)
	if err != nil {
		return nil, []string{"The results were not kept: " + err.Error()}
	}
	if replaced != "" {
		warnings = append(warnings, "The results have "+replaced+", which is not JSON, and null is kept in its place")
	}
	results = api.Results{}
	var nested leftOut
	for key, value := range object {
		key = mask(key)
		text := string(value)
		switch value[0] {
		case '{', '[':
			nested.add(key)
			continue
		case '"':
			_ = json.Unmarshal(value, &text) // it has been parsed once
		}
		if masked := mask(text); masked != text || value[0] == '"' {
			value, _ = json.Marshal(masked) // a string always encodes
		}
		results[key] = value
	}
	return results, nested.warn(warnings, "result", "results are flat, so a value cannot be an object or a list")
}

// decodeResults also returns the first number that JSON has no form for, which Python writes all the same.
func decodeResults(file string) (object map[string]json.RawMessage, replaced string, err error) {
	if len(file) > host.MaxResults {
		return nil, "", fmt.Errorf("the file is over %s, so list it under outputs instead", FormatSize(host.MaxResults))
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(file))
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, "", errors.New("the file is not UTF-8 text")
	}
	text = stringOrNotANumber.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		if replaced == "" {
			replaced = string(match)
		}
		return []byte("null")
	})
	err = json.Unmarshal(text, &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		if strings.HasSuffix(syntax.Error(), "after top-level value") {
			return nil, "", fmt.Errorf("the file has more after its first value, on line %d: write it anew, and do not append to it", line)
		}
		return nil, "", fmt.Errorf("the file is not JSON, on line %d: %w", line, err)
	}
	if err != nil || object == nil {
		return nil, "", errors.New(`the file must hold one JSON object, such as {"loss": 0.25}`)
	}
	return object, replaced, nil
}
