// Package quantity is the one grammar of numbers and durations, for configurations, server.yml and flags.
package quantity

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// Longest bounds a duration. Two of it still fit a time.Duration.
	Longest = 100 * 365 * day
)

var decimal = regexp.MustCompile(`^[+-]?(\d+(_\d{3})*\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// Number reads decimals alone, so that 010 is ten and neither NaN nor 0x10 is a number.
func Number(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	if !decimal.MatchString(text) {
		return 0, false
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if f == 0 {
		f = 0 // not -0
	}
	return f, err == nil
}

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

// Seconds reads a number of seconds, or terms such as 1h30m and 1.5 hours.
func Seconds(text string) (float64, bool) {
	if s, ok := Number(text); ok {
		return s, true
	}
	total, rest := 0.0, strings.ToLower(text)
	for {
		m := durationTerm.FindStringSubmatch(rest)
		if m == nil {
			return 0, false
		}
		n, ok := Number(m[1])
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

// Duration reads what Seconds does, to the millisecond, if it is from least to Longest.
func Duration(text string, least time.Duration) (time.Duration, bool) {
	s, ok := Seconds(text)
	if !ok || s < least.Seconds() || s > Longest.Seconds() {
		return 0, false
	}
	return time.Duration(math.Round(s*1000)) * time.Millisecond, true
}
