package store

import "strings"

// conditions builds a WHERE clause from fixed text, and keeps every value an argument.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(term string, args ...any) {
	c.terms, c.args = append(c.terms, term), append(c.args, args...)
}

func (c *conditions) addIf(wanted bool, term string, args ...any) {
	if wanted {
		c.add(term, args...)
	}
}

// addIn requires the column to be one of values, which must not be empty.
func addIn[T any](c *conditions, column string, values []T) {
	c.terms = append(c.terms, column+" IN (?"+strings.Repeat(", ?", len(values)-1)+")")
	for _, value := range values {
		c.args = append(c.args, value)
	}
}

func (c *conditions) sql() string { return " WHERE " + strings.Join(c.terms, " AND ") }
