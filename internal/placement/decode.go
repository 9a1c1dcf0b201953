package placement

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

var errDamaged = errors.New("decode the broker's state: a row is short, or refers to something that is not there")

// UnmarshalJSON reads what MarshalJSON wrote. It leaves the State alone if it fails.
func (s *State) UnmarshalJSON(data []byte) error {
	var in encodedState
	if err := json.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("decode the broker's state: %w", err)
	}
	if in.Version > stateVersion {
		return fmt.Errorf("the broker's state has format %d, and this release reads up to %d: upgrade it", in.Version, stateVersion)
	}
	if slices.Contains(in.Fleets, nil) || slices.Contains(in.Hosts, nil) ||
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
	row     []int64
	damaged bool
}

func (d *decoder) state() State {
	s := State{hostsAside: d.HostsAside, offersAside: d.OffersAside, rentingAside: d.RentingAside}
	s.init()
	shapes := make([]*shapeEntry, len(d.Shapes))
	for i, e := range d.Shapes {
		shapes[i] = s.intern(e.Shape)
		d.Shapes[i].Shape = shapes[i].Shape
	}
	for _, h := range d.Hosts {
		s.PutHost(*h, h.IdleSince)
	}
	for _, f := range d.Fleets {
		s.PutFleet(f.Fleet)
		i, _ := s.findFleet(f.Name)
		s.fleets[i].Filled = f.Filled
	}
	d.each(d.Leases, func(run string) { s.AddLease(d.lease(run)) })
	for _, c := range d.Queue {
		d.each(c.table, func(run string) {
			r := d.request(run)
			r.Shape, r.User, r.Wait = d.shape(c.Shape), c.User, c.Wait
			s.Enqueue(r)
		})
	}
	for _, p := range d.Promises {
		s.putPromise(p)
	}
	for i, e := range shapes {
		s.putQuotes(e, d.Shapes[i].Quotes)
		s.release(e.Shape)
	}
	return s
}

func (d *decoder) each(t table, read func(run string)) {
	d.damaged = d.damaged || len(t.Runs) != len(t.Rows)
	for i := 0; i < len(t.Runs) && !d.damaged; i++ {
		d.row = t.Rows[i]
		read(t.Runs[i])
	}
}

func (d *decoder) next() int64 {
	if len(d.row) == 0 {
		d.damaged = true
		return 0
	}
	n := d.row[0]
	d.row = d.row[1:]
	return n
}

func (d *decoder) list() []int {
	var list []int
	for n := d.next(); n > 0 && !d.damaged; n-- {
		list = append(list, int(d.next()))
	}
	return list
}

func (d *decoder) name() string {
	switch i := d.next(); {
	case i >= 0 && i < int64(len(d.Names)):
		return d.Names[i]
	case i < 0 && -1-i < int64(len(d.Hosts)):
		return d.Hosts[-1-i].ID
	}
	d.damaged = true
	return ""
}

func (d *decoder) shape(i int) *Shape {
	if i < 0 || i >= len(d.Shapes) {
		d.damaged = true
		return &Shape{}
	}
	return d.Shapes[i].Shape
}

func (d *decoder) request(run string) Request {
	r := Request{Key: Key{Run: run, Replica: int(d.next())}, Seq: int(d.next()), Priority: int(d.next())}
	submitted := d.next()
	r.Submitted, r.Queued = timeOf(submitted), timeOf(submitted+d.next())
	return r
}

func (d *decoder) lease(run string) Lease {
	l := Lease{Request: d.request(run), ID: d.next()}
	l.Request.Shape = d.shape(int(d.next()))
	l.Request.User = d.name()
	l.Since = timeOf(l.Request.Submitted.UnixMicro() + d.next())
	flags := d.next()
	l.Request.Wait, l.Evicting = flags&flagWait != 0, flags&flagEvicting != 0
	l.EvictedFor = Key{Run: d.name(), Replica: int(d.next())}
	for len(d.row) > 0 && !d.damaged {
		l.Nodes = append(l.Nodes, Node{Host: d.name(), Of: int(d.next()), Blocks: d.list(), GPUs: d.list()})
	}
	return l
}
