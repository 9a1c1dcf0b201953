package broker

import "slices"

// recentSize is how many facts of one kind are kept. A message that comes later than that does no
// harm: Provision finds it superseded in SQL, and a run sends its own priority with each request.
const recentSize = 1000

// recent holds a value for each of the most recently noted names.
type recent[V any] struct {
	Names  []string `json:"names,omitempty"`
	Values []V      `json:"values,omitempty"`
}

// get returns the zero value for a name that is not kept.
func (r *recent[V]) get(name string) (value V) {
	if i := slices.Index(r.Names, name); i >= 0 {
		return r.Values[i]
	}
	return value
}

func (r *recent[V]) put(name string, value V) {
	if i := slices.Index(r.Names, name); i >= 0 {
		r.Values[i] = value
		return
	}
	oldest := max(len(r.Names)-recentSize+1, 0)
	r.Names, r.Values = append(r.Names[oldest:], name), append(r.Values[oldest:], value)
}
