package broker

import "slices"

// memorySize is how many facts of one kind are remembered. A message that comes later than that
// does no harm: Provision finds it superseded in SQL.
const memorySize = 1000

// memory holds a number for each of the most recently noted names.
type memory struct {
	Names  []string `json:"names,omitempty"`
	Values []int64  `json:"values,omitempty"`
}

// get returns 0 for a name that is not remembered.
func (m *memory) get(name string) int64 {
	if i := slices.Index(m.Names, name); i >= 0 {
		return m.Values[i]
	}
	return 0
}

func (m *memory) put(name string, value int64) {
	if i := slices.Index(m.Names, name); i >= 0 {
		m.Values[i] = value
		return
	}
	oldest := max(len(m.Names)-memorySize+1, 0)
	m.Names, m.Values = append(m.Names[oldest:], name), append(m.Values[oldest:], value)
}
