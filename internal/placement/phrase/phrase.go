// Package phrase writes the amounts in the planner's messages.
package phrase

import (
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

// Count is a number and a noun, which is plural unless the number is 1.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Dollars is an amount to the cent.
func Dollars(amount float64) string { return "$" + strconv.FormatFloat(amount, 'f', 2, 64) }

// Duration is as a configuration would write it, to the second.
func Duration(d time.Duration) string { return spec.Duration(d.Round(time.Second)).String() }

// Number has as many digits as it needs.
func Number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Gigabytes is a size to a tenth of a GB.
func Gigabytes(size float64) string {
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + "GB"
}
