package state

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// Requests, leases and nodes are many, so each is encoded as a row of numbers. The encoding names its columns, and a
// column that it lacks is left at zero. So a new field is one more line here, and needs no new format.

// dictionary gives texts and shapes the indexes that rows hold in their place.
type dictionary interface {
	nameIndex(string) int64
	shapeIndex(*placement.Shape) int64
}

// column is one field of a T.
type column[T, Cell any] struct {
	name string
	get  func(*T, dictionary) Cell
	set  func(*T, Cell, *decoder)
}

// columns are set in their order, so one may be stored as its difference from an earlier one.
type columns[T, Cell any] []column[T, Cell]

var requestColumns = columns[placement.Request, int64]{
	intColumn("replica", func(r *placement.Request) *int { return &r.Key.Replica }),
	intColumn("seq", func(r *placement.Request) *int { return &r.Seq }),
	intColumn("priority", func(r *placement.Request) *int { return &r.Priority }),
	intColumn("priority_version", func(r *placement.Request) *int { return &r.PriorityVersion }),
	timeColumn("submitted", func(r *placement.Request) (*time.Time, int64) { return &r.Submitted, 0 }),
	timeColumn("queued", func(r *placement.Request) (*time.Time, int64) { return &r.Queued, r.Submitted.UnixMicro() }),
}

// leaseColumns follow the request's in a lease's row. They have what a waiting request takes from its class.
var leaseColumns = columns[placement.Lease, int64]{
	{"id", func(l *placement.Lease, _ dictionary) int64 { return l.ID }, func(l *placement.Lease, id int64, _ *decoder) { l.ID = id }},
	{
		"shape", func(l *placement.Lease, d dictionary) int64 { return d.shapeIndex(l.Request.Shape) },
		func(l *placement.Lease, i int64, d *decoder) { l.Request.Shape = d.shape(i) },
	},
	nameColumn("project", func(l *placement.Lease) *string { return &l.Request.Project }),
	nameColumn("user", func(l *placement.Lease) *string { return &l.Request.User }),
	boolColumn("wait", func(l *placement.Lease) *bool { return &l.Request.Wait }),
	timeColumn("since", func(l *placement.Lease) (*time.Time, int64) { return &l.Since, l.Request.Submitted.UnixMicro() }),
	boolColumn("evicting", func(l *placement.Lease) *bool { return &l.Evicting }),
	nameColumn("evicted_for_run", func(l *placement.Lease) *string { return &l.EvictedFor.Run }),
	intColumn("evicted_for_replica", func(l *placement.Lease) *int { return &l.EvictedFor.Replica }),
	nameColumn("evicted_because", func(l *placement.Lease) *string { return (*string)(&l.EvictedBecause) }),
}

// pointColumns are in a table of their own, which has a row only for the leases of points.
var pointColumns = columns[placement.Lease, int64]{
	nameColumn("sweep", func(l *placement.Lease) *string { return &l.Request.Sweep.ID }),
	intColumn("max_running", func(l *placement.Lease) *int { return &l.Request.Sweep.MaxRunning }),
	intColumn("sweep_seq", func(l *placement.Lease) *int { return &l.SweepSeq }),
}

// nodeColumns have a list in each cell.
var nodeColumns = columns[placement.Node, []int64]{
	singleton(nameColumn("host", func(n *placement.Node) *string { return &n.Host })),
	singleton(intColumn("of", func(n *placement.Node) *int { return &n.Of })),
	listColumn("blocks", func(n *placement.Node) *[]int { return &n.Blocks }),
	listColumn("gpus", func(n *placement.Node) *[]int { return &n.GPUs }),
}

func (all columns[T, Cell]) names() []string {
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.name
	}
	return names
}

func (all columns[T, Cell]) appendRow(rows []Cell, value *T, d dictionary) []Cell {
	for _, c := range all {
		rows = append(rows, c.get(value, d))
	}
	return rows
}

// reader returns a function that reads the next of count rows, which were written with the named columns.
func (all columns[T, Cell]) reader(stored []string, rows []Cell, count int, d *decoder) func(into *T) {
	d.damaged = d.damaged || len(rows) != count*len(stored)
	positions := make([]int, len(all))
	for i, c := range all {
		positions[i] = slices.Index(stored, c.name)
	}
	return func(into *T) {
		if d.damaged {
			return
		}
		for i, position := range positions {
			if position >= 0 {
				all[i].set(into, rows[position], d)
			}
		}
		rows = rows[len(stored):]
	}
}

func intColumn[T any](name string, field func(*T) *int) column[T, int64] {
	return column[T, int64]{
		name, func(v *T, _ dictionary) int64 { return int64(*field(v)) }, func(v *T, n int64, _ *decoder) { *field(v) = int(n) },
	}
}

func boolColumn[T any](name string, field func(*T) *bool) column[T, int64] {
	return column[T, int64]{
		name, func(v *T, _ dictionary) int64 { return flag(*field(v)) }, func(v *T, n int64, _ *decoder) { *field(v) = n != 0 },
	}
}

func nameColumn[T any](name string, field func(*T) *string) column[T, int64] {
	return column[T, int64]{
		name, func(v *T, d dictionary) int64 { return d.nameIndex(*field(v)) }, func(v *T, i int64, d *decoder) { *field(v) = d.name(i) },
	}
}

// timeColumn holds the microseconds since an origin.
func timeColumn[T any](name string, field func(*T) (at *time.Time, origin int64)) column[T, int64] {
	return column[T, int64]{
		name,
		func(v *T, _ dictionary) int64 {
			at, origin := field(v)
			return at.UnixMicro() - origin
		},
		func(v *T, elapsed int64, _ *decoder) {
			at, origin := field(v)
			*at = placement.TimeOf(origin + elapsed)
		},
	}
}

func listColumn[T any](name string, field func(*T) *[]int) column[T, []int64] {
	return column[T, []int64]{
		name,
		func(v *T, _ dictionary) []int64 {
			cell := make([]int64, len(*field(v)))
			for i, n := range *field(v) {
				cell[i] = int64(n)
			}
			return cell
		},
		func(v *T, cell []int64, _ *decoder) {
			for _, n := range cell {
				*field(v) = append(*field(v), int(n))
			}
		},
	}
}

// singleton holds a column's number as a list of one.
func singleton[T any](c column[T, int64]) column[T, []int64] {
	return column[T, []int64]{
		c.name,
		func(v *T, d dictionary) []int64 { return []int64{c.get(v, d)} },
		func(v *T, cell []int64, d *decoder) {
			if d.damaged = d.damaged || len(cell) != 1; !d.damaged {
				c.set(v, cell[0], d)
			}
		},
	}
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
