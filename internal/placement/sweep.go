package placement

import (
	"encoding/hex"
	"hash/fnv"
	"strconv"
)

// Sweep ties a request to a sweep. The sweep's own request stands for all of its points that have yet to start, and each
// grant to it makes the lease of a new point. A point that tries again has a request of its own.
type Sweep struct {
	// ID is that of the sweep's run.
	ID string `json:"id"`
	// MaxRunning bounds the sweep's leases. 0 is unlimited.
	MaxRunning int `json:"max_running,omitempty"`
	// Points is how many the sweep's own request stands for, and 0 in a point's. It may be too high, since SQL has the last word.
	Points int `json:"points,omitempty"`
}

// SweepID names the sweep that the request is or belongs to, and is otherwise empty.
func (r *Request) SweepID() string {
	if r.Sweep == nil {
		return ""
	}
	return r.Sweep.ID
}

// NewPoints is how many points a sweep's own request stands for, and 0 for any other request.
func (r *Request) NewPoints() int {
	if r.Sweep == nil {
		return 0
	}
	return r.Sweep.Points
}

// WithPoints returns a copy of a request that has a Sweep, for another number of points.
func (r *Request) WithPoints(points int) Request {
	changed := *r
	changed.Sweep = &Sweep{ID: r.Sweep.ID, MaxRunning: r.Sweep.MaxRunning, Points: points}
	return changed
}

// OfPoint turns a sweep's request into the first of one of its points.
func (r *Request) OfPoint(runID string) Request {
	point := r.WithPoints(0)
	point.Key, point.Seq = Key{Run: runID}, 1
	return point
}

// SweepKey is that of the request which a new point's lease was granted to.
func (l *Lease) SweepKey() Key { return Key{Run: l.Request.SweepID()} }

// PointID gives the ID of the run that a sweep's lease is to start. Like any run's, it has 16 hex digits and starts with a decimal one.
func PointID(sweepID string, lease int64) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(strconv.FormatInt(lease, 10) + "/" + sweepID)) // never fails
	id := hash.Sum(nil)
	id[0] %= 0xa0
	return hex.EncodeToString(id)
}
