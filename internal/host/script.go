package host

import (
	"embed"
	"fmt"
	"strings"
	"sync"

	"github.com/berth-run/berth/internal/shellword"
)

// stateFormat numbers the layout of a host's state folder. A berthd refuses any other.
const stateFormat = 1

//go:embed scripts/*.sh
var scriptFiles embed.FS

// library is what every shell loads.
var library = sync.OnceValue(func() string {
	return script("state", "processes", "background", "supervisor", "watch", "setting", "container", "visit")
})

// script joins files of scripts/ without their comments and indentation, since some shells read a
// pipe byte by byte.
func script(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := scriptFiles.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err)
		}
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimLeft(line, "\t"); line != "\n" && !strings.HasPrefix(line, "#") {
				text.WriteString(line)
			}
		}
	}
	return text.String()
}

// quote makes one shell word of any text without a NUL.
func quote(text string) string { return shellword.Quote(text) }

// words quotes a command and its arguments.
func words(list ...string) string {
	quoted := make([]string, len(list))
	for i, word := range list {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

// source builds shell text.
type source struct{ strings.Builder }

func (s *source) line(text string) { s.WriteString(text + "\n") }

func (s *source) set(name, value string) { s.line(name + "=" + quote(value)) }

func (s *source) flag(name string, on bool) {
	if on {
		s.set(name, "1")
	} else {
		s.set(name, "")
	}
}

// function defines one that runs the commands in order until one fails.
func (s *source) function(name string, commands ...string) {
	s.line(fmt.Sprintf("%s() {\n%s\n}", name, strings.Join(append([]string{":"}, commands...), " &&\n")))
}
