package spec

import (
	"fmt"
	"strconv"
	"strings"
)

// Problem is an error in a configuration, or a warning about one.
type Problem struct {
	File string `json:"file,omitempty"`
	// Line and Column count from 1. They are 0 for a value that is not in a file, such as a flag's.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
	// Path is the key, such as resources.gpu or ports[1].
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Fix says what to write instead.
	Fix string `json:"fix,omitempty"`
}

// String writes the problem on one line, as "file:line:column: path: message; fix".
func (p Problem) String() string {
	place := p.File
	switch {
	case p.Line > 0 && p.File == "":
		place = fmt.Sprintf("line %d, column %d", p.Line, p.Column)
	case p.Line > 0:
		place = fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	}
	return joinStated(": ", place, p.Path, joinStated("; ", p.Message, p.Fix))
}

// Problems is the error that this package returns for a configuration: all that is wrong with it.
type Problems []Problem

// Error writes one problem a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// orNil keeps an empty list from becoming an error that is not nil.
func (ps Problems) orNil() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// quote makes a user's text fit for a message: on one line, and short.
func quote(text string) string {
	const most = 60
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strconv.Quote(text)
}
