package state

import (
	"encoding/json"
	"strconv"

	"github.com/berth-run/berth/internal/placement"
)

// EncodedSize is at least the length of the State's JSON without its quotes, and is kept up as the State changes.
func (s *State) EncodedSize() int {
	const frame, perAside = 896, len(`{"name":,"until":-9223372036854775808},`)
	size := frame + s.size
	for _, list := range []setAsides{s.hostsAside, s.offersAside, s.rentingAside} {
		for _, a := range list {
			size += perAside + textSize(a.Name)
		}
	}
	return size
}

func classSize(key ClassKey) int {
	size := len(`{"shape":99999,"project":,"user":,"wait":true,"runs":[],"rows":[]},`) + textSize(key.Owner.Project) + textSize(key.Owner.User)
	if key.SweepID != "" {
		size += len(`"sweep":{"id":,"max_running":1000000,"points":1000000},`) + textSize(key.SweepID)
	}
	return size
}

func requestSize(r *placement.Request) int {
	return textSize(r.Key.Run) + numbersSize(requestColumns, r, nil)
}

func (s *State) countShape(e *ShapeEntry, sign int) {
	if s.size += sign * e.size; e.size > LargeShape {
		s.largeSize += sign * e.size
	}
}

// countLease adds a lease to the size, or with a sign of -1 takes it out.
func (s *State) countLease(l *placement.Lease, sign int) {
	var names dictionary = nameCounter{s, sign}
	size := textSize(l.Request.Key.Run) + numberSize(int64(len(l.Nodes))) + numbersSize(requestColumns, &l.Request, names) + numbersSize(leaseColumns, l, names)
	if l.Request.Sweep != nil {
		size += numberSize(widestIndex) + numbersSize(pointColumns, l, names)
	}
	for i := range l.Nodes {
		for _, c := range nodeColumns {
			size += len("[],")
			for _, n := range c.get(&l.Nodes[i], names) {
				size += numberSize(n)
			}
		}
	}
	s.size += sign * size
}

// nameCounter stands in for the encoder. It adds a name to the size at its first use, and takes it out after its last.
type nameCounter struct {
	*State
	sign int
}

const widestIndex = 99999

func (c nameCounter) shapeIndex(*placement.Shape) int64 { return widestIndex }

func (c nameCounter) nameIndex(text string) int64 {
	before := c.names[text]
	if c.names[text] += c.sign; before == 0 {
		c.size += textSize(text)
	} else if before+c.sign == 0 {
		c.size -= textSize(text)
		delete(c.names, text)
	}
	return widestIndex
}

// numbersSize is what a value's columns take in a row.
func numbersSize[T any](all columns[T, int64], value *T, d dictionary) int {
	size := 0
	for _, c := range all {
		size += numberSize(c.get(value, d))
	}
	return size
}

func numberSize(n int64) int {
	var digits [20]byte
	return len(strconv.AppendInt(digits[:0], n, 10)) + len(",")
}

// textSize is the most that a string takes in a JSON list.
func textSize(text string) int {
	size := len(`"",`)
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ', c > '~', c == '"', c == '\\', c == '<', c == '>', c == '&':
			size += len(`\u0000`)
		default:
			size++
		}
	}
	return size
}

// jsonSize is what a value takes in a JSON list. Encoding fails only on a NaN or an infinity, which no decoded message holds.
func jsonSize[T *placement.Host | encodedFleet | *placement.Sharing](value T) int {
	encoded, _ := json.Marshal(value) //workflowcheck:ignore JSON sorts map keys, so it is deterministic.
	return len(encoded) + 1
}
