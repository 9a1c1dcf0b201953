package backend

import (
	"errors"
	"fmt"
	"slices"
)

// ErrorKind sorts a backend's errors. Its values are also the types of the Temporal application errors
// that a custom backend returns.
type ErrorKind string

// The kinds of error. From Create, every kind but Transient promises that no machine was made.
const (
	// NoCapacity means that the offer is sold out. Another may do.
	NoCapacity ErrorKind = "NoCapacity"
	// Quota means that the account's limit or balance forbids it.
	Quota ErrorKind = "Quota"
	// Auth means that the credentials are wrong or lack a permission.
	Auth ErrorKind = "Auth"
	// Invalid means that the provider will never accept the request.
	Invalid ErrorKind = "Invalid"
	// Unavailable means that the request was throttled or never sent, and may be repeated later.
	Unavailable ErrorKind = "Unavailable"
	// Transient means that the outcome is unknown: the request may have taken effect.
	Transient ErrorKind = "Transient"
)

type kindError struct {
	kind ErrorKind
	err  error
}

func (e *kindError) Error() string { return e.err.Error() }
func (e *kindError) Unwrap() error { return e.err }

// Errorf is fmt.Errorf for an error of a given kind. Users see the text, so keep credentials out of it.
func Errorf(kind ErrorKind, format string, args ...any) error {
	return &kindError{kind: kind, err: fmt.Errorf(format, args...)}
}

// KindOf is the kind that err was made with, Transient if it has none, and empty for nil.
func KindOf(err error) ErrorKind {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*kindError](err); ok && slices.Contains([]ErrorKind{NoCapacity, Quota, Auth, Invalid, Unavailable}, e.kind) {
		return e.kind
	}
	return Transient
}
