package api

import "github.com/berth-run/berth/spec"

// ProblemType is the media type of every error that the API returns.
const ProblemType = "application/problem+json"

// Problem is the body of an error, after RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Errors places each fault of an invalid configuration.
	Errors []spec.Problem `json:"errors,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Page is part of a list. NextCursor, passed back as the parameter cursor, gives the next part; it is empty on the last.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// List is the whole of a short list.
type List[T any] struct {
	Items []T `json:"items"`
}
