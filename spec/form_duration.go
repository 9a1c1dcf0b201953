package spec

import (
	"time"

	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec/internal/document"
)

// duration reads a length of time that is no shorter than least.
func duration(least time.Duration) form[Duration] {
	const fix = "write it like 90s, 30m, 1h30m or 2d"
	return form[Duration]{
		read: func(v value) Duration {
			text, ok := v.text("a duration")
			if !ok {
				return 0
			}
			switch s, ok := quantity.Seconds(text); {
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
