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
