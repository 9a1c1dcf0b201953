package readmodel

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

// Source is where a column's values come from.
type Source string

// The sources. Each of the last two is also the prefix of a column's full name.
const (
	FromIndex   Source = ""
	FromParams  Source = "params."
	FromResults Source = "results."
)

// Column is one by which a table of results can be sorted.
type Column struct {
	Source Source
	Name   string
}

// IndexColumn holds each point's index.
var IndexColumn = Column{FromIndex, "index"}

// String is the full name, which no other column has.
func (c Column) String() string { return string(c.Source) + c.Name }

// Of returns a row's value in the column.
func (c Column) Of(row api.ResultsRow) Value {
	switch c.Source {
	case FromParams:
		return ParseValue(row.Params[c.Name])
	case FromResults:
		return ResultValue(row.Results[c.Name])
	}
	return Value{Text: strconv.Itoa(row.Index), Number: float64(row.Index)}
}

// Columns lists a table's parameters, and then its results.
func Columns(table api.ResultsTable) []Column {
	return append(
		convert(table.Params, func(name string) Column { return Column{FromParams, name} }),
		convert(table.Keys, func(name string) Column { return Column{FromResults, name} })...)
}

// fixedHeadings are those of the columns that every table has.
var fixedHeadings = []string{"index", "name", "status"}

// Heading is the column's name, or its full name if that alone could mean another column of the table or is empty.
func (c Column) Heading(table api.ResultsTable) string {
	_, isParam := slices.BinarySearch(table.Params, c.Name)
	_, isResult := slices.BinarySearch(table.Keys, c.Name)
	if _, looksFull := cutSource(c.Name); looksFull || c.Name == "" || isParam && isResult || slices.Contains(fixedHeadings, c.Name) {
		return c.String()
	}
	return c.Name
}

func cutSource(text string) (Column, bool) {
	for _, source := range []Source{FromParams, FromResults} {
		if name, found := strings.CutPrefix(text, string(source)); found {
			return Column{source, name}, true
		}
	}
	return Column{}, false
}

// FindColumn reads a column's name or full name. A name that a result and a parameter share means the result.
func FindColumn(table api.ResultsTable, text string) Column {
	if column, full := cutSource(text); full {
		return column
	}
	switch {
	case text == "" || text == IndexColumn.Name:
		return IndexColumn
	case slices.Contains(table.Params, text) && !slices.Contains(table.Keys, text):
		return Column{FromParams, text}
	}
	return Column{FromResults, text}
}
