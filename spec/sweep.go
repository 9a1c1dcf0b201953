package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/shellword"
)

// MaxPoints is the most points that a sweep may have.
const MaxPoints = 1_000_000

// Sweep runs a task once for each of its points. Exactly one of Grid, Points and Count is set.
type Sweep struct {
	// Grid has a point for each combination of its parameters' values.
	Grid   map[string]Axis `json:"grid,omitempty"`
	Points []Params        `json:"points,omitempty"`
	// Count is a number of points that differ only in their index.
	Count int `json:"count,omitempty"`
	// Only leaves out the points whose indices it lacks, unless it is empty.
	Only IndexSet `json:"only,omitempty"`
	// MaxRunning bounds the points that hold blocks at once, and MaxFailures those that may fail. 0 is unlimited.
	MaxRunning  int `json:"max_running,omitempty"`
	MaxFailures int `json:"max_failures,omitempty"`
}

// Params are the values of one point's parameters, by name.
type Params map[string]string

// Axis is the values of one parameter of a grid: those of its Range, or else its Values.
type Axis struct {
	Values []string
	Range  *Interval
}

// Interval is the integers from First to Last, both included.
type Interval struct{ First, Last int }

func (i Interval) size() int { return i.Last - i.First + 1 }

// String is FIRST..LAST.
func (i Interval) String() string { return strconv.Itoa(i.First) + ".." + strconv.Itoa(i.Last) }

// parseInterval reads FIRST..LAST, or one integer. It takes each number only as it would write it, so that 007 is not lost.
func parseInterval(text string) (Interval, bool) {
	first, last, found := strings.Cut(text, "..")
	if !found {
		last = first
	}
	var ends [2]int
	for i, end := range []string{strings.TrimSpace(first), strings.TrimSpace(last)} {
		n, err := strconv.ParseInt(end, 10, 53)
		if ends[i] = int(n); err != nil || strconv.Itoa(ends[i]) != end {
			return Interval{}, false
		}
	}
	return Interval{First: ends[0], Last: ends[1]}, ends[0] <= ends[1]
}

func (a Axis) size() int {
	if a.Range != nil {
		return a.Range.size()
	}
	return len(a.Values)
}

func (a Axis) at(i int) string {
	if a.Range != nil {
		return strconv.Itoa(a.Range.First + i)
	}
	return a.Values[i]
}

// MarshalJSON writes a range as text, and other values as a list.
func (a Axis) MarshalJSON() ([]byte, error) {
	if a.Range != nil {
		return json.Marshal(a.Range.String())
	}
	return json.Marshal(a.Values)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (a *Axis) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, &a.Values)
	}
	interval, ok := parseInterval(text)
	if a.Range = &interval; !ok {
		return fmt.Errorf("%q is not a range of integers", text)
	}
	return nil
}

// IndexSet is a set of points' indices, as ascending intervals that do not touch. It is written like 3,7..9.
type IndexSet []Interval

// With returns the set with an interval added, which must not begin before the set's last does. It may reuse the set's memory.
func (s IndexSet) With(next Interval) IndexSet {
	if last := len(s) - 1; last >= 0 && next.First <= s[last].Last+1 {
		s[last].Last = max(s[last].Last, next.Last)
		return s
	}
	return append(s, next)
}

// Without returns the set less some indices, which must ascend.
func (s IndexSet) Without(indices []int) (rest IndexSet) {
	for _, interval := range s {
		for ; len(indices) > 0 && indices[0] <= interval.Last; indices = indices[1:] {
			if indices[0] > interval.First {
				rest = append(rest, Interval{First: interval.First, Last: indices[0] - 1})
			}
			interval.First = max(interval.First, indices[0]+1)
		}
		if interval.size() > 0 {
			rest = append(rest, interval)
		}
	}
	return rest
}

// MarshalText writes the set.
func (s IndexSet) MarshalText() ([]byte, error) {
	parts := make([]string, len(s))
	for i, interval := range s {
		if parts[i] = interval.String(); interval.size() == 1 {
			parts[i] = strconv.Itoa(interval.First)
		}
	}
	return []byte(strings.Join(parts, ",")), nil
}

// UnmarshalText reads indices and ranges of them, in any order.
func (s *IndexSet) UnmarshalText(text []byte) error {
	var all []Interval
	for part := range strings.SplitSeq(string(text), ",") {
		interval, ok := parseInterval(part)
		if !ok || interval.First < 0 {
			return fmt.Errorf("%s is not an index or a range of them", quote(part))
		}
		all = append(all, interval)
	}
	slices.SortFunc(all, func(a, b Interval) int { return cmp.Compare(a.First, b.First) })
	*s = nil
	for _, interval := range all {
		*s = s.With(interval)
	}
	return nil
}

// size is the number of points without regard to Only. Past MaxPoints it is only some larger number.
func (s *Sweep) size() int {
	if len(s.Grid) == 0 {
		return max(len(s.Points), s.Count)
	}
	size := 1
	for _, axis := range s.Grid {
		size = min(size*min(axis.size(), MaxPoints+1), MaxPoints+1)
	}
	return size
}

// Indices returns those of the points that the sweep runs.
func (s *Sweep) Indices() IndexSet {
	if len(s.Only) > 0 {
		return s.Only
	}
	return IndexSet{{First: 0, Last: s.size() - 1}}
}

// Total is the number of points that the sweep runs.
func (s *Sweep) Total() (total int) {
	for _, interval := range s.Indices() {
		total += interval.size()
	}
	return total
}

// Index returns that of the point which starts after so many others. The count must be less than Total.
func (s *Sweep) Index(started int) int {
	for _, interval := range s.Indices() {
		if started < interval.size() {
			return interval.First + started
		}
		started -= interval.size()
	}
	return -1
}

// Names lists the parameters, sorted.
func (s *Sweep) Names() []string {
	if len(s.Points) > 0 {
		return slices.Sorted(maps.Keys(s.Points[0]))
	}
	return slices.Sorted(maps.Keys(s.Grid))
}

// Params returns the parameters of the point with an index. In a grid, the last name varies fastest.
func (s *Sweep) Params(index int) Params {
	if len(s.Points) > 0 {
		return s.Points[index]
	}
	params := Params{}
	for _, name := range slices.Backward(s.Names()) {
		axis := s.Grid[name]
		params[name], index = axis.at(index%axis.size()), index/axis.size()
	}
	return params
}

// indexName is what stands for a point's index in a reference, and so names no parameter.
const indexName = "index"

// AtPoint returns the configuration of one point of a run that has a sweep: an ordinary task, with the point's values in
// place of their references, and without what applies to the sweep as a whole.
func (r Run) AtPoint(index int) Run {
	params := maps.Clone(r.Sweep.Params(index))
	params[indexName] = strconv.Itoa(index)
	added := Env{"BERTH_SWEEP_INDEX": new(params[indexName])}
	names := r.Sweep.Names()
	point := r.rewrite(func(s site, _, text string) string {
		return substituteAfter(text, "$"+referenceOpen, func(before string, ref reference) string {
			if ref.kind != refSweep {
				return ref.source
			}
			value := params[ref.name]
			if s != inCommand || r.Entrypoint != "" || shellword.IsPlain(value) {
				return escapeReferences(value)
			}
			// A shell never reads a variable's value as code, whatever quotes the reference stands in.
			variable := "BERTH_SWEEP_VALUE_" + strconv.Itoa(slices.Index(names, ref.name))
			added[variable] = new(escapeReferences(value))
			return shellword.Expansion(before, variable)
		})
	})
	maps.Copy(added, point.Env)
	point.Name, point.Env = r.Name+"_"+params[indexName], added
	point.Sweep, point.DependsOn, point.Notify = nil, nil, ""
	return point
}
