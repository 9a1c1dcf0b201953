package state

import (
	"encoding/json"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// format is that of an encoded State. Histories hold it, so every later release must read it.
// Format 1 is never read, because the brokers that wrote it are replaced.
const format = 2

type encodedState struct {
	Format int                  `json:"v"`
	Shapes []encodedShape       `json:"shapes,omitempty"`
	Quotes placement.QuoteTable `json:"quotes,omitempty"`
	Fleets []encodedFleet       `json:"fleets,omitempty"`
	Hosts  []*placement.Host    `json:"hosts,omitempty"`

	// RequestColumns names the numbers in the rows of every class.
	RequestColumns []string       `json:"request_columns,omitempty"`
	Queue          []encodedClass `json:"queue,omitempty"`
	Leases         encodedLeases  `json:"leases,omitzero"`
	// Names are the texts that rows refer to by index. A negative index is a host's, whose ID need not be written twice.
	Names []string `json:"names,omitempty"`

	Sharing  *placement.Sharing  `json:"sharing,omitempty"`
	PastUses []placement.PastUse `json:"past_uses,omitempty"`

	Nominations  []placement.Nomination `json:"nominations,omitempty"`
	HostsAside   setAsides              `json:"hosts_aside,omitempty"`
	OffersAside  setAsides              `json:"offers_aside,omitempty"`
	RentingAside setAsides              `json:"renting_aside,omitempty"`
}

type encodedShape struct {
	Shape    *placement.Shape `json:"shape"`
	QuotedAt time.Time        `json:"quoted_at,omitzero"`
	Quotes   []int            `json:"quotes,omitempty"`
}

// encodedFleet has a cloud fleet's shape as an index, since a second copy of a large one would not fit.
type encodedFleet struct {
	FleetEntry
	Shape *int64 `json:"shape,omitempty"`
}

func encodeFleet(f *FleetEntry, indexOf func(*placement.Shape) int64) encodedFleet {
	out := encodedFleet{FleetEntry: *f}
	if f.Cloud != nil {
		cloud := *f.Cloud
		cloud.Shape = nil
		out.Cloud, out.Shape = &cloud, new(indexOf(f.Cloud.Shape))
	}
	return out
}

type encodedClass struct {
	Shape   int64  `json:"shape"`
	Project string `json:"project,omitempty"`
	User    string `json:"user,omitempty"`
	Wait    bool   `json:"wait,omitempty"`
	// Sweep has the Points of the sweep's own request, if that is in the class.
	Sweep *placement.Sweep `json:"sweep,omitempty"`
	table
}

// table has a run's ID for each row. The rows follow each other in one list, which decodes faster than a list for each.
type table struct {
	Runs []string `json:"runs"`
	Rows numbers  `json:"rows"`
}

type encodedLeases struct {
	Columns []string `json:"columns"`
	table
	NodeColumns []string `json:"node_columns"`
	// NodeCounts says how many of the rows in Nodes belong to each lease.
	NodeCounts []int     `json:"node_counts"`
	Nodes      [][]int64 `json:"nodes"`

	PointColumns []string `json:"point_columns,omitempty"`
	// PointLeases says, in ascending order, which lease each of the rows in Points belongs to.
	PointLeases []int   `json:"point_leases,omitempty"`
	Points      []int64 `json:"points,omitempty"`
}

type encoder struct {
	encodedState
	source  *State
	indexes map[string]int64
}

// MarshalJSON encodes the State compactly. Equal states give equal bytes. Quotes, which can be fetched again, are left
// out once there is no room for them.
func (s State) MarshalJSON() ([]byte, error) {
	e := &encoder{source: &s, indexes: make(map[string]int64, len(s.hosts)), encodedState: encodedState{
		Format: format, Nominations: s.nominations, PastUses: s.pastUses,
		HostsAside: s.hostsAside, OffersAside: s.offersAside, RentingAside: s.rentingAside,
	}}
	if len(s.sharing.Projects) > 0 {
		e.Sharing = &s.sharing
	}
	for i, h := range s.hosts {
		e.Hosts, e.indexes[h.ID] = append(e.Hosts, &h.Host), int64(-1-i)
	}
	for _, f := range s.fleets {
		e.Fleets = append(e.Fleets, encodeFleet(f, e.shapeIndex))
	}
	e.writeShapes()
	e.writeQueue()
	e.writeLeases()
	return json.Marshal(e.encodedState)
}

func (e *encoder) writeShapes() {
	const perList = len(`,"quoted_at":"2006-01-02T15:04:05.999999Z","quotes":[]`)
	var quotes placement.QuoteIndex
	room := MaxSize - e.source.EncodedSize()
	for _, entry := range e.source.shapes {
		shape := encodedShape{Shape: entry.Shape}
		if entry.Quotes != nil && quotes.Size < room {
			indexes := quotes.Add(entry.Quotes.Quotes)
			if room -= perList; quotes.Size <= room {
				shape.QuotedAt, shape.Quotes, e.Quotes = entry.Quotes.At, indexes, quotes.Table
			}
		}
		e.Shapes = append(e.Shapes, shape)
	}
}

func (e *encoder) writeQueue() {
	for _, c := range e.source.classes {
		out := encodedClass{Shape: e.shapeIndex(c.Entries[0].Shape), Project: c.Owner.Project, User: c.Owner.User, Wait: c.Wait}
		for _, waiting := range c.Entries {
			out.Runs, out.Rows = append(out.Runs, waiting.Key.Run), requestColumns.appendRow(out.Rows, &waiting.Request, e)
			if out.Sweep == nil || waiting.NewPoints() > 0 {
				out.Sweep = waiting.Sweep
			}
		}
		e.Queue = append(e.Queue, out)
	}
	if len(e.Queue) > 0 {
		e.RequestColumns = requestColumns.names()
	}
}

func (e *encoder) writeLeases() {
	out := &e.Leases
	for i, l := range e.source.leases {
		if l.Request.Sweep != nil {
			out.PointLeases, out.Points = append(out.PointLeases, i), pointColumns.appendRow(out.Points, l, e)
		}
		out.Runs, out.NodeCounts = append(out.Runs, l.Request.Key.Run), append(out.NodeCounts, len(l.Nodes))
		out.Rows = leaseColumns.appendRow(requestColumns.appendRow(out.Rows, &l.Request, e), l, e)
		for rank := range l.Nodes {
			out.Nodes = nodeColumns.appendRow(out.Nodes, &l.Nodes[rank], e)
		}
	}
	if len(out.Points) > 0 {
		out.PointColumns = pointColumns.names()
	}
	if len(out.Rows) > 0 {
		out.Columns, out.NodeColumns = append(requestColumns.names(), leaseColumns.names()...), nodeColumns.names()
	}
}

func (e *encoder) nameIndex(text string) int64 {
	i, known := e.indexes[text]
	if !known {
		i = int64(len(e.Names))
		e.indexes[text], e.Names = i, append(e.Names, text)
	}
	return i
}

func (e *encoder) shapeIndex(shape *placement.Shape) int64 {
	i, _ := e.source.findShape(e.source.shapeByAddr[shape].Digest)
	return int64(i)
}
