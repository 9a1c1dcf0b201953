package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// page is what a command shows a person. All that is put in it is made safe for a terminal.
type page struct {
	coloured bool
	now      time.Time
	text     strings.Builder
	// notes go to stderr, so that a pipe gets only the rows.
	notes []string
}

func (a *app) newPage() *page { return &page{coloured: a.coloured(), now: time.Now()} }

func (p *page) table(t *table) { p.text.WriteString(t.render(p.coloured)) }

func (p *page) linef(format string, args ...any) {
	p.text.WriteString(plainLines(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) notef(format string, args ...any) {
	p.notes = append(p.notes, plainLines(fmt.Sprintf(format, args...)))
}

// tableOr shows a table, or a note if it has no rows.
func (p *page) tableOr(t *table, empty string) {
	if p.table(t); len(t.rows) == 0 {
		p.notef("%s", empty)
	}
}

func (a *app) show(p *page) error {
	_, err := io.WriteString(a.Stdout, p.text.String())
	for _, note := range p.notes {
		a.notef("%s", note)
	}
	return err
}
