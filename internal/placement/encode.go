package placement

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
)

// stateVersion is the format of an encoded State. Histories hold it, so every later release must read it.
const stateVersion = 1

// encodedState keeps requests and leases, which are many, as rows of integers.
type encodedState struct {
	Version int            `json:"v"`
	Shapes  []encodedShape `json:"shapes,omitempty"`
	Fleets  []*fleetEntry  `json:"fleets,omitempty"`
	Hosts   []*Host        `json:"hosts,omitempty"`
	Queue   []encodedClass `json:"queue,omitempty"`
	// Names are the users, hosts and preempting runs that lease rows refer to by index.
	Names  []string `json:"names,omitempty"`
	Leases table    `json:"leases,omitzero"`

	Promises     []promise `json:"promises,omitempty"`
	HostsAside   asides    `json:"hosts_aside,omitempty"`
	OffersAside  asides    `json:"offers_aside,omitempty"`
	RentingAside asides    `json:"renting_aside,omitempty"`
}

type encodedShape struct {
	Shape  *Shape     `json:"shape"`
	Quotes *quoteList `json:"quotes,omitempty"`
}

type encodedClass struct {
	Shape int    `json:"shape"`
	User  string `json:"user,omitempty"`
	Wait  bool   `json:"wait,omitempty"`
	table
}

// table has a row for each run. A request's row is replica, seq, priority, submitted, and queued less
// submitted. A lease's goes on with ID, shape, user, since less submitted, flags, the preemptor's run
// and replica, and then for each node: host, of, and the blocks and the GPUs, each led by its length.
type table struct {
	Runs []string  `json:"runs"`
	Rows [][]int64 `json:"rows"`
}

// The flags of a lease's row.
const (
	flagWait = 1 << iota
	flagEvicting
)

func requestRow(r *Request) [5]int64 {
	submitted := r.Submitted.UnixMicro()
	return [5]int64{int64(r.Key.Replica), int64(r.Seq), int64(r.Priority), submitted, r.Queued.UnixMicro() - submitted}
}

func leaseRow(l *Lease, shape int, name func(string) int64) []int64 {
	request := requestRow(&l.Request)
	flags := bit(l.Request.Wait)*flagWait | bit(l.Evicting)*flagEvicting
	row := append(request[:], l.ID, int64(shape), name(l.Request.User), l.Since.UnixMicro()-l.Request.Submitted.UnixMicro(),
		flags, name(l.EvictedFor.Run), int64(l.EvictedFor.Replica))
	for _, n := range l.Nodes {
		row = appendList(appendList(append(row, name(n.Host), int64(n.Of)), n.Blocks), n.GPUs)
	}
	return row
}

func appendList(row []int64, list []int) []int64 {
	row = append(row, int64(len(list)))
	for _, n := range list {
		row = append(row, int64(n))
	}
	return row
}

// MarshalJSON encodes the State compactly. Equal states give equal bytes.
func (s State) MarshalJSON() ([]byte, error) {
	out := encodedState{
		Version: stateVersion, Fleets: s.fleets, Promises: s.promises,
		HostsAside: s.hostsAside, OffersAside: s.offersAside, RentingAside: s.rentingAside,
	}
	for _, e := range s.shapes {
		out.Shapes = append(out.Shapes, encodedShape{Shape: e.Shape, Quotes: e.quotes})
	}
	for _, h := range s.hosts {
		out.Hosts = append(out.Hosts, &h.Host)
	}
	for _, c := range s.classes {
		shape, _ := s.findShape(c.shape)
		class := encodedClass{Shape: shape, User: c.user, Wait: c.wait}
		for _, e := range c.entries {
			row := requestRow(&e.Request)
			class.Runs, class.Rows = append(class.Runs, e.Key.Run), append(class.Rows, row[:])
		}
		out.Queue = append(out.Queue, class)
	}
	s.encodeLeases(&out)
	return json.Marshal(out)
}

func (s *State) encodeLeases(out *encodedState) {
	// Negative indexes are hosts of the State, whose IDs need not be written twice.
	indexes := make(map[string]int64, len(s.hosts))
	for i, h := range s.hosts {
		indexes[h.ID] = int64(-1 - i)
	}
	name := func(text string) int64 {
		i, known := indexes[text]
		if !known {
			i = int64(len(out.Names))
			indexes[text], out.Names = i, append(out.Names, text)
		}
		return i
	}
	for _, l := range s.leases {
		shape, _ := s.findShape(s.shapeByAddr[l.Request.Shape].key)
		out.Leases.Runs = append(out.Leases.Runs, l.Request.Key.Run)
		out.Leases.Rows = append(out.Leases.Rows, leaseRow(l, shape, name))
	}
}

// EncodedSize is at least the length of the State's JSON, and is kept up as the State changes.
func (s *State) EncodedSize() int {
	const frame, perAside = 256, len(`{"name":,"until":-9223372036854775808},`)
	size := frame + s.size
	for _, list := range []asides{s.hostsAside, s.offersAside, s.rentingAside} {
		for _, a := range list {
			size += perAside + textSize(a.Name)
		}
	}
	return size
}

func classSize(key classKey) int {
	return len(`{"shape":99999,"user":,"wait":true,"runs":[],"rows":[]},`) + textSize(key.user)
}

func requestSize(r *Request) int {
	row := requestRow(r)
	return textSize(r.Key.Run) + rowSize(row[:])
}

// countLease adds a lease to the size, or with a sign of -1 takes it out.
func (s *State) countLease(l *Lease, sign int) {
	const widestIndex = 99999
	row := leaseRow(l, widestIndex, func(text string) int64 {
		before := s.names[text]
		if s.names[text] += sign; before == 0 {
			s.size += textSize(text)
		} else if before+sign == 0 {
			s.size -= textSize(text)
			delete(s.names, text)
		}
		return widestIndex
	})
	s.size += sign * (textSize(l.Request.Key.Run) + rowSize(row))
}

func rowSize(row []int64) int {
	var digits [20]byte
	size := len("[],")
	for _, n := range row {
		size += len(strconv.AppendInt(digits[:0], n, 10)) + 1
	}
	return size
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

type encodable interface {
	*Shape | *Host | *fleetEntry | *quoteList
}

// encode is the JSON of a value. It fails only on a NaN or an infinity, which no decoded message holds.
func encode[T encodable](value T) []byte {
	encoded, _ := json.Marshal(value) //workflowcheck:ignore JSON sorts map keys, so it is deterministic.
	return encoded
}

func jsonSize[T encodable](value T) int { return len(encode(value)) + 1 }

func digest(data []byte) string {
	sum := sha256.Sum256(data) //workflowcheck:ignore A hash is a pure function.
	return hex.EncodeToString(sum[:10])
}
