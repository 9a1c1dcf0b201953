package artifact_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/artifact"
)

func TestResults(t *testing.T) {
	for name, c := range map[string]struct{ file, want, warning string }{
		"values as written": {`{"a": 1.50, "b": 98765432109876543210, "c": "NaN \" NaN", "d": true, "e": null}`,
			`{"a":1.50,"b":98765432109876543210,"c":"NaN \" NaN","d":true,"e":null}`, ""},
		"BOM and CRLF": {"\ufeff{\r\n\"a\": 1\r\n}\r\n", `{"a":1}`, ""},
		"UTF-16":       {"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00", `{"a":1}`, ""},
		"secrets":      {`{"1234": "x\u0031234", "n": 0.12345}`, `{"****":"x****","n":"0.****5"}`, ""},
		"Python's":     {`{"a": -Infinity, "b": NaN, "c": 1}`, `{"a":null,"b":null,"c":1}`, "have -Infinity, which is not JSON"},
		"nested":       {`{"a": 1, "b": [1], "c": {}}`, `{"a":1}`, `"b" and 1 more were not kept: results are flat`},
		"a repr":       {"{\n'a': 1}", "null", "not JSON, on line 2"},
		"cut short":    {`{"a": `, "null", "not JSON, on line 1: unexpected end"},
		"appended":     {"{\"a\": 1}\n{\"a\": 2}\n", "null", "more after its first value, on line 2"},
		"a list":       {`[1]`, "null", "must hold one JSON object"},
		"null":         {`null`, "null", "must hold one JSON object"},
		"Latin-1":      {"{\"a\": \"\xe9\"}", "null", "not UTF-8"},
		"too large":    {"{}" + strings.Repeat(" ", 16<<10), "null", "over 16KB"},
	} {
		t.Run(name, func(t *testing.T) {
			results, warnings := artifact.ParseResults(c.file, func(text string) string { return strings.ReplaceAll(text, "1234", "****") })
			text, err := json.Marshal(results)
			require.NoError(t, err)
			require.Equal(t, c.want, string(text))
			require.Equal(t, c.warning != "", len(warnings) > 0, "%q", warnings)
			require.Contains(t, strings.Join(warnings, "\n"), c.warning)
		})
	}
}
