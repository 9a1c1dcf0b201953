package draft

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// reference matches Berth's own ${{ … }}, which is replaced before a shell sees it.
var reference = regexp.MustCompile(`\$\{\{.*?\}\}`)

// splitCommands cuts a script at the line ends where a shell would run what it has read. From a command
// that does not parse on, all is one command, so that the shell's own error is about what was typed.
func splitCommands(text string) (commands []string) {
	lines := strings.Split(text, "\n")
	unread := &lineReader{lines: strings.Split(reference.ReplaceAllString(text, "x"), "\n")}
	parser := syntax.NewParser()
	taken := 0
	take := func(upTo int) {
		if command := strings.Join(lines[taken:upTo], "\n"); !isBlank(command) {
			commands = append(commands, strings.TrimRight(command, "\n"))
		}
		taken = upTo
	}
	for _, err := range parser.InteractiveSeq(unread) {
		if err != nil {
			break
		}
		if !parser.Incomplete() {
			take(unread.given)
		}
	}
	take(len(lines))
	return commands
}

// lineReader gives a line at a time, as a terminal does, which lets the parser say whether it needs another.
type lineReader struct {
	lines []string
	// given counts the lines that were begun, and rest is what is left of the last.
	given int
	rest  strings.Reader
}

func (r *lineReader) Read(into []byte) (int, error) {
	if r.rest.Len() == 0 && r.given < len(r.lines) {
		r.rest.Reset(r.lines[r.given] + "\n")
		r.given++
	}
	return r.rest.Read(into)
}
