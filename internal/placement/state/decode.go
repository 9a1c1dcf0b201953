package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

var errDamaged = errors.New("decode the broker's state: a row has the wrong length, or refers to something that is not there")

// UnmarshalJSON reads what MarshalJSON wrote. It leaves the State alone if it fails.
func (s *State) UnmarshalJSON(data []byte) error {
	var in encodedState
	err := json.Unmarshal(data, &in)
	if in.Format != 0 && in.Format != format { // which explains any error
		return fmt.Errorf("the broker's state has format %d, and this release reads format %d: run one release on every berthd", in.Format, format)
	}
	if err != nil {
		return fmt.Errorf("decode the broker's state: %w", err)
	}
	if in.Format == 0 || slices.Contains(in.Hosts, nil) ||
		slices.ContainsFunc(in.Fleets, func(f encodedFleet) bool { return f.Name == "" }) ||
		slices.ContainsFunc(in.Shapes, func(e encodedShape) bool { return e.Shape == nil }) {
		return errDamaged
	}
	d := decoder{encodedState: in}
	state := d.state()
	if d.damaged {
		return errDamaged
	}
	*s = state
	return nil
}

// decoder reads rows. Once damaged it yields zeros, so that only its caller need check.
type decoder struct {
	encodedState
	damaged bool
}

func (d *decoder) state() State {
	s := State{hostsAside: d.HostsAside, offersAside: d.OffersAside, rentingAside: d.RentingAside}
	waiting := 0
	for _, c := range d.Queue {
		waiting += len(c.Runs)
	}
	s.makeIndexes(len(d.Hosts), len(d.Leases.Runs), waiting)
	if d.Sharing != nil {
		s.SetSharing(*d.Sharing)
	}
	for _, use := range d.PastUses {
		s.AddPastUse(use)
	}
	shapes := make([]*ShapeEntry, len(d.Shapes))
	for i, e := range d.Shapes {
		shapes[i] = s.intern(e.Shape)
		d.Shapes[i].Shape = shapes[i].Shape
	}
	for _, h := range d.Hosts {
		s.PutHost(*h, h.IdleSince)
	}
	for _, f := range d.Fleets {
		if f.Cloud != nil && f.Shape != nil {
			f.Cloud.Shape = d.shape(*f.Shape)
		}
		s.PutFleet(f.Fleet)
		i, _ := s.FleetIndex(f.Name)
		s.fleets[i].Filled = f.Filled
	}
	d.readLeases(&s)
	d.readQueue(&s)
	for _, p := range d.Nominations {
		s.putNomination(p)
	}
	for i, e := range shapes {
		if stored := d.Shapes[i]; !stored.QuotedAt.IsZero() {
			quotes, ok := d.Quotes.List(stored.Quotes)
			e.Quotes, d.damaged = &QuoteList{At: stored.QuotedAt, Quotes: quotes}, d.damaged || !ok
		}
		s.release(e.Shape)
	}
	return s
}

func (d *decoder) readQueue(s *State) {
	var r placement.Request
	for _, c := range d.Queue {
		read := requestColumns.reader(d.RequestColumns, c.Rows, len(c.Runs), d)
		for i := 0; i < len(c.Runs) && !d.damaged; i++ {
			r = placement.Request{Key: placement.Key{Run: c.Runs[i]}, Shape: d.shape(c.Shape), Project: c.Project, User: c.User, Wait: c.Wait, Sweep: c.Sweep}
			if read(&r); r.Sweep != nil && r.Key.Run != r.Sweep.ID {
				r = r.WithPoints(0)
			}
			s.Enqueue(r)
		}
	}
}

func (d *decoder) readLeases(s *State) {
	in := d.Leases
	readRequest, readLease := requestColumns.reader(in.Columns, in.Rows, len(in.Runs), d), leaseColumns.reader(in.Columns, in.Rows, len(in.Runs), d)
	nodes := 0
	for _, count := range in.NodeCounts {
		nodes += count
	}
	readNode := nodeColumns.reader(in.NodeColumns, in.Nodes, nodes, d)
	readPoint := pointColumns.reader(in.PointColumns, in.Points, len(in.PointLeases), d)
	d.damaged = d.damaged || len(in.Runs) != len(in.NodeCounts) || slices.ContainsFunc(in.NodeCounts, func(n int) bool { return n < 0 || n > len(in.Nodes) })
	var l placement.Lease
	for i := 0; i < len(in.Runs) && !d.damaged; i++ {
		l = placement.Lease{Request: placement.Request{Key: placement.Key{Run: in.Runs[i]}}, Nodes: make([]placement.Node, in.NodeCounts[i])}
		readRequest(&l.Request)
		readLease(&l)
		if len(in.PointLeases) > 0 && in.PointLeases[0] == i {
			l.Request.Sweep, in.PointLeases = new(placement.Sweep), in.PointLeases[1:]
			readPoint(&l)
		}
		for rank := range l.Nodes {
			readNode(&l.Nodes[rank])
		}
		if d.damaged = d.damaged || l.Request.Shape == nil; !d.damaged {
			s.AddLease(l)
		}
	}
	d.damaged = d.damaged || len(in.PointLeases) > 0
}

func (d *decoder) name(i int64) string {
	switch {
	case i >= 0 && i < int64(len(d.Names)):
		return d.Names[i]
	case i < 0 && -1-i < int64(len(d.Hosts)):
		return d.Hosts[-1-i].ID
	}
	d.damaged = true
	return ""
}

func (d *decoder) shape(i int64) *placement.Shape {
	if i < 0 || i >= int64(len(d.Shapes)) {
		d.damaged = true
		return &placement.Shape{}
	}
	return d.Shapes[i].Shape
}
