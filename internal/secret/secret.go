// Package secret has the rules for a secret's value: how it is tidied on entry, and what a log hides of it. It is pure.
package secret

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// shortestMasked keeps a secret such as "1" from mangling a log. It is in bytes.
const shortestMasked = 4

// TrimLineEnds drops the line ends around a single line, which come from Enter or from a file. Several lines stay as they are.
func TrimLineEnds(value string) string {
	if line := strings.Trim(value, "\r\n"); !strings.ContainsAny(line, "\r\n") {
		return line
	}
	return value
}

// TrimTyped is TrimLineEnds for a value that was typed or pasted, where spaces around a single line are a slip too.
func TrimTyped(value string) string {
	if line := strings.TrimSpace(value); !strings.ContainsAny(line, "\r\n") {
		return line
	}
	return value
}

// Masks returns the texts that a log must hide for a value. A job seldom prints one byte for byte: a shell trims it,
// and turns each run of spaces and line ends into one space. So each line is hidden by itself, in both forms.
func Masks(value string) []string {
	masks := []string{value, strings.TrimSpace(value), squeeze(value)}
	for _, line := range lines(value) {
		masks = append(masks, line, squeeze(line))
	}
	masks = slices.DeleteFunc(masks, func(mask string) bool { return len(mask) < shortestMasked })
	slices.Sort(masks)
	return slices.Compact(masks)
}

// Warning says what of a value a log would show, and is empty if nothing that matters. It never quotes the value.
func Warning(value string) string {
	if len(squeeze(value)) < shortestMasked {
		return fmt.Sprintf("it is too short to be masked in logs, which takes %d bytes", shortestMasked)
	}
	telling := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) } // a lone brace gives nothing away
	for _, line := range lines(value) {
		if len(squeeze(line)) < shortestMasked && strings.ContainsFunc(line, telling) {
			return fmt.Sprintf("one of its lines is too short to be masked in logs when printed alone, which takes %d bytes", shortestMasked)
		}
	}
	return ""
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func lines(value string) []string {
	all := strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range all {
		all[i] = strings.TrimSpace(line)
	}
	return all
}
