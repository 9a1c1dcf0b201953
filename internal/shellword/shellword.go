// Package shellword writes text so that a POSIX shell reads it back unchanged.
package shellword

import (
	"regexp"
	"strings"
)

var (
	plain = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)
	name  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// IsName reports whether text can name a variable, which no quoting helps with.
func IsName(text string) bool { return name.MatchString(text) }

// IsPlain reports whether text reads the same with quotes of any kind as without.
func IsPlain(text string) bool { return plain.MatchString(text) }

// Quote makes text one word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Join writes a command's arguments, and quotes only those that need it.
func Join(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; !plain.MatchString(arg) {
			words[i] = Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

// Command is Join for a whole command, whose first word a shell must not take for an assignment or a job.
func Command(words ...string) string {
	if len(words) == 0 || !strings.ContainsAny(words[0], "=%") {
		return Join(words...)
	}
	return strings.TrimSuffix(Quote(words[0])+" "+Join(words[1:]...), " ")
}
