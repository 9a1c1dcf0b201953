package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

// span writes a length of time in at most two units, such as 45s, 12m or 3h5m.
func span(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 24*time.Hour:
		unit = time.Hour
	case d >= time.Minute:
		unit = time.Minute
	}
	return spec.Duration(max(d, 0).Truncate(unit)).String()
}

func spanOfSeconds(seconds float64) string {
	return span(time.Duration(seconds * float64(time.Second)))
}

func ago(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case now.Sub(t) < time.Minute:
		return "just now"
	}
	return span(now.Sub(t)) + " ago"
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// price writes dollars an hour with as many decimals as it has, from two to four.
func price(hourly float64) string {
	return "$" + strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%.4f", hourly), "0"), "0")
}

// priceIfAny leaves out the price of the team's own machines.
func priceIfAny(hourly float64) string {
	if hourly == 0 {
		return ""
	}
	return price(hourly)
}

func gigabytes(size float64) string {
	if size == 0 {
		return ""
	}
	if size >= 10 {
		size = math.Round(size)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + "GB"
}

// gpus writes GPUs as `--gpu` reads them.
func gpus(name string, memoryGB float64, count int) string {
	if count == 0 {
		return ""
	}
	return joinNonEmpty(":", name, gigabytes(memoryGB), strconv.Itoa(count))
}

func countIfAny(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func countIfSet(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

func hours(amount float64) string { return fmt.Sprintf("%.2f", amount) }

func dollars(amount float64) string { return fmt.Sprintf("$%.2f", amount) }

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func plural(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, onlyIf(n != 1, "s")) }

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// brief joins the first few distinct names, and counts the rest.
func brief(names []string, most int) string {
	var distinct []string
	seen := map[string]bool{"": true}
	for _, name := range names {
		if !seen[name] {
			distinct, seen[name] = append(distinct, name), true
		}
	}
	if len(distinct) <= most {
		return strings.Join(distinct, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(distinct[:most], ", "), len(distinct)-most)
}
