package spec

import (
	"regexp"
	"strings"
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

var (
	durationTerm  = regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// parseSeconds reads a number of seconds, or terms such as 1h30m and 1.5 hours.
func parseSeconds(text string) (float64, bool) {
	if s, ok := parseNumber(text); ok {
		return s, true
	}
	total, rest := 0.0, strings.ToLower(text)
	for {
		m := durationTerm.FindStringSubmatch(rest)
		if m == nil {
			return 0, false
		}
		n, ok := parseNumber(m[1])
		unit, known := durationUnits[m[2]]
		if !ok || !known {
			return 0, false
		}
		total += n * unit.Seconds()
		if rest = rest[len(m[0]):]; rest == "" {
			return total, true
		}
	}
}

// duration reads a length of time that is no shorter than least.
func duration(least time.Duration) form[Duration] {
	const fix = "write it like 90s, 30m, 1h30m or 2d"
	return form[Duration]{
		read: func(v value) Duration {
			text, ok := v.text("a duration")
			if !ok {
				return 0
			}
			switch s, ok := parseSeconds(text); {
			case !ok || s < 0:
				v.invalid("a duration", fix)
			case s < least.Seconds():
				v.fail(quote(text)+" is too short", "write at least "+Duration(least).String())
			case s > forever.Seconds():
				v.fail(quote(text)+" is longer than 100 years", "write a shorter time, or off where there is to be no limit")
			default:
				return fromSeconds(s)
			}
			return 0
		},
		write:  func(d Duration) *document.Node { return writeText(d.String()) },
		schema: ofType("string", "number"),
	}
}

// limit reads a duration or off. As in dstack, true asks for the default, which leaves it unset.
func limit(least time.Duration) form[*Duration] {
	f := optional(duration(least))
	read := f.read
	f.read = func(v value) *Duration {
		switch v.word() {
		case "off", "false", "no", "-1":
			return new(Off)
		case "true", "on", "yes":
			return nil
		}
		return read(v)
	}
	f.schema = ofType(scalarTypes...)
	return f
}
