package api

// ProblemType is the media type of every error that the API returns.
const ProblemType = "application/problem+json"

// Problem is the body of an error, after RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Errors places each fault of an invalid configuration.
	Errors []Fault `json:"errors,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Fault is one mistake in a configuration. Line and Column count from 1, and are 0 where unknown.
type Fault struct {
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// Page is part of a list. NextCursor, passed back as the parameter cursor, gives the next part; it is empty on the last.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// List is the whole of a short list.
type List[T any] struct {
	Items []T `json:"items"`
}
