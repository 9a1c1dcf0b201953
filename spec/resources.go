package spec

import (
	"strconv"
	"strings"
)

// Resources is what one node asks for. Whatever is not stated is the zero value. Histories hold it.
type Resources struct {
	CPU     CPU         `json:"cpu,omitzero"`
	Memory  Range[Size] `json:"memory,omitzero"`
	ShmSize Size        `json:"shm_size,omitempty"`
	Disk    Disk        `json:"disk,omitzero"`
	GPU     *GPU        `json:"gpu,omitempty"`
}

// CPU is the processors that a node asks for. Histories hold it.
type CPU struct {
	Arch  Arch       `json:"arch,omitempty"`
	Count Range[int] `json:"count,omitzero"`
}

// Disk is the storage that a node asks for. Histories hold it.
type Disk struct {
	Size Range[Size] `json:"size,omitzero"`
}

// GPU is the accelerators that a node asks for. Histories hold it.
type GPU struct {
	Vendor Vendor   `json:"vendor,omitempty"`
	Name   []string `json:"name,omitempty"` // in upper case; any one of them will do
	// Count always has a bound.
	Count       Range[int]  `json:"count,omitzero"`
	Memory      Range[Size] `json:"memory,omitzero"` // of each
	TotalMemory Range[Size] `json:"total_memory,omitzero"`
	// ComputeCapability is NVIDIA's, such as 7.5, and is a minimum.
	ComputeCapability float64 `json:"compute_capability,omitempty"`
}

// Arch is a processor architecture. Histories hold it.
type Arch string

// The values of cpu.arch.
const (
	ArchX86 Arch = "x86"
	ArchARM Arch = "arm"
)

// Vendor is a maker of accelerators. Histories hold it.
type Vendor string

// The values of gpu.vendor.
const (
	VendorNVIDIA      Vendor = "nvidia"
	VendorAMD         Vendor = "amd"
	VendorGoogle      Vendor = "google"
	VendorIntel       Vendor = "intel"
	VendorTenstorrent Vendor = "tenstorrent"
)

// Size is an amount of memory or disk in GB of 2³⁰ bytes. Histories hold it.
type Size float64

// Bytes returns the size in bytes.
func (s Size) Bytes() int64 { return int64(s * (1 << 30)) }

// String writes the size as a configuration would, such as 24GB.
func (s Size) String() string {
	if s > 0 && s < 1 {
		return formatNumber(float64(s)*1024) + "MB"
	}
	return formatNumber(float64(s)) + "GB"
}

func formatNumber(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// Range is an inclusive range. A nil bound is open, so the zero Range contains everything. Histories hold it.
type Range[T int | Size] struct {
	Min *T `json:"min,omitempty"`
	Max *T `json:"max,omitempty"`
}

func exactly[T int | Size](v T) Range[T] { return Range[T]{Min: new(v), Max: new(v)} }

func atLeast[T int | Size](v T) Range[T] { return Range[T]{Min: new(v)} }

// IsZero reports whether the range has no bound, which means that it was not stated.
func (r Range[T]) IsZero() bool { return r.Min == nil && r.Max == nil }

// Contains reports whether v is within both bounds.
func (r Range[T]) Contains(v T) bool { return r.MinOr(v) <= v && v <= r.MaxOr(v) }

// MinOr returns the lower bound, or open if there is none.
func (r Range[T]) MinOr(open T) T { return valueOr(r.Min, open) }

// MaxOr returns the upper bound, or open if there is none.
func (r Range[T]) MaxOr(open T) T { return valueOr(r.Max, open) }

// String writes the range as a configuration would: 2, 2..8 or 24GB.., and nothing if it is zero.
func (r Range[T]) String() string {
	bound := func(p *T) string {
		switch p := any(p).(type) {
		case *int:
			if p != nil {
				return strconv.Itoa(*p)
			}
		case *Size:
			if p != nil {
				return p.String()
			}
		}
		return ""
	}
	low, high := bound(r.Min), bound(r.Max)
	if low == high {
		return low
	}
	return low + ".." + high
}

// String writes the processors as a configuration would, such as arm:8.
func (c CPU) String() string { return joinStated(":", string(c.Arch), c.Count.String()) }

// String writes the short form, such as A100,H100:80GB:2, which has no room for TotalMemory and
// ComputeCapability.
func (g GPU) String() string {
	return joinStated(":", string(g.Vendor), strings.Join(g.Name, ","), g.Memory.String(), g.Count.String())
}

// String sums up what is stated, such as "gpu=H100:8 memory=64GB..".
func (r Resources) String() string {
	pair := func(key, value string) string {
		if value == "" {
			return ""
		}
		return key + "=" + value
	}
	return joinStated(" ", pair("gpu", valueOr(r.GPU, GPU{}).String()), pair("cpu", r.CPU.String()),
		pair("memory", r.Memory.String()), pair("disk", r.Disk.Size.String()))
}

func joinStated(separator string, parts ...string) string {
	var stated []string
	for _, part := range parts {
		if part != "" {
			stated = append(stated, part)
		}
	}
	return strings.Join(stated, separator)
}
