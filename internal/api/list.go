package api

// Page is part of a list. NextCursor, passed back as the parameter cursor, gives the next part; it is empty on the last.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// List is the whole of a short list.
type List[T any] struct {
	Items []T `json:"items"`
}
