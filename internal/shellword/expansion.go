package shellword

import "strings"

// Expansion returns what must follow the start of a script for a variable's value to stand there whole, in whatever
// quotes are open. If the script is too intricate to follow, the value may be split into words, but it is never run.
func Expansion(before, variable string) string {
	switch expansion := "${" + variable + "}"; openQuote(before) {
	case '"':
		return expansion
	case '\'':
		return `'"` + expansion + `"'`
	default:
		return `"` + expansion + `"`
	}
}

// openQuote returns the quotation mark that is open at the end of a script, or else another byte.
func openQuote(script string) byte {
	open := []byte{' '}
	for i := 0; i < len(script); i++ {
		c, inner := script[i], open[len(open)-1]
		switch {
		case c == inner && (c == '"' || c == '\''), c == ')' && inner == '(':
			open = open[:len(open)-1]
		case inner == '\'':
		case c == '\\':
			i++
		case c == '(' && (inner != '"' || script[i-1] == '$'): // quoting starts afresh within $( )
			open = append(open, c)
		case inner == '"':
		case c == '"' || c == '\'':
			open = append(open, c)
		case c == '#' && (i == 0 || strings.IndexByte(" \t\n;", script[i-1]) >= 0):
			comment, _, _ := strings.Cut(script[i:], "\n")
			i += len(comment)
		}
	}
	return open[len(open)-1]
}
