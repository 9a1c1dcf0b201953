// Package refusal marks errors that are the caller's to mend, and whose text is fit to show them.
package refusal

import (
	"errors"
	"fmt"
)

// Kind says why a request was refused.
type Kind int

// The kinds of refusal. The zero Kind is an error that is not a refusal.
const (
	Invalid Kind = iota + 1
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	TooLarge
	TooMany
	Unavailable
)

// Error is a refusal.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal whose message names the cause and, where it can, the fix.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of the refusal in err's chain, or zero.
func KindOf(err error) Kind {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Kind
	}
	return 0
}
