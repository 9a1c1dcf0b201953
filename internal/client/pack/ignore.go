package pack

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// rule is one line of an ignore file, in git's syntax.
//
// The matcher is written here because go-git's applies a negation to everything below a folder, so that
// the common list "*", "!*/", "!*.py" would upload files that git ignores.
type rule struct {
	depth    int      // how many folders below the top the ignore file is
	segments []string // starts with "**" unless the pattern is anchored
	negated  bool
	dirOnly  bool
}

// rules are in rising precedence: the last that matches decides.
type rules []rule

// with returns the rules followed by those of a file, which need not exist.
func (rs rules) with(file string, depth int) (rules, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR) {
		return rs, nil
	}
	if err != nil {
		return nil, err
	}
	rs = slices.Clip(rs) // sibling folders share the rules above them
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if r, ok := parseRule(strings.TrimRight(line, "\r\n"), depth); ok {
			rs = append(rs, r)
		}
	}
	return rs, nil
}

func parseRule(line string, depth int) (rule, bool) {
	trimmed := strings.TrimRight(line, " ")
	if strings.HasSuffix(trimmed, `\`) && trimmed != line {
		trimmed += " "
	}
	if strings.HasPrefix(trimmed, "#") {
		return rule{}, false
	}
	r := rule{depth: depth}
	trimmed, r.negated = strings.CutPrefix(trimmed, "!")
	trimmed, r.dirOnly = strings.CutSuffix(trimmed, "/")
	if trimmed == "" {
		return rule{}, false
	}
	if !strings.Contains(trimmed, "/") {
		r.segments = []string{"**"}
	}
	trimmed = strings.ReplaceAll(strings.TrimPrefix(trimmed, "/"), "[!", "[^")
	r.segments = append(r.segments, strings.Split(trimmed, "/")...)
	return r, true
}

// decide reports whether any rule speaks of the path, and if so whether it is ignored.
func (rs rules) decide(names []string, isDir bool) (ignored, decided bool) {
	for _, r := range slices.Backward(rs) {
		if (isDir || !r.dirOnly) && matchSegments(r.segments, names[r.depth:]) {
			return !r.negated, true
		}
	}
	return false, false
}

func matchSegments(pattern, names []string) bool {
	if len(pattern) == 0 || len(names) == 0 {
		return len(pattern) == len(names)
	}
	if pattern[0] == "**" {
		return len(pattern) == 1 || matchSegments(pattern[1:], names) || matchSegments(pattern, names[1:])
	}
	matched, _ := path.Match(pattern[0], names[0]) // as in git, a malformed pattern matches nothing
	return matched && matchSegments(pattern[1:], names[1:])
}
