// Package spectest builds parts of configurations for tests.
package spectest

import "github.com/berth-run/berth/spec"

// Exactly returns the range that holds v alone.
func Exactly[T int | spec.Size](v T) spec.Range[T] { return spec.Range[T]{Min: new(v), Max: new(v)} }

// AtLeast returns the range from v up.
func AtLeast[T int | spec.Size](v T) spec.Range[T] { return spec.Range[T]{Min: new(v)} }
