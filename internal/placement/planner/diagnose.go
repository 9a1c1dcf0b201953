package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// Diagnosis is why a class waits.
type Diagnosis struct {
	Code Code
	// RentBarrier is why it does not rent.
	RentBarrier RentBarrier
	// Limited is the fleet whose limits are in the way, for CodeQuota and CodeBudget.
	Limited *FleetView
	// Summary is what the pass's Wording made of the rest.
	Summary string
}

// Wording puts a diagnosis into one sentence. A pass whose messages nobody reads may have none.
type Wording func(*Pass, *Cursor, Diagnosis) string

// Diagnose says why the cursor's requests got nothing.
func (p *Pass) Diagnose(c *Cursor, why RentBarrier) Diagnosis {
	if i := slices.IndexFunc(c.diagnoses, func(d Diagnosis) bool { return d.RentBarrier == why }); i >= 0 {
		return c.diagnoses[i]
	}
	d := Diagnosis{RentBarrier: why}
	if d.Code, d.Limited = p.judge(c, why); p.word != nil {
		d.Summary = p.word(p, c, d)
	}
	c.diagnoses = append(c.diagnoses, d)
	return d
}

// DiagnoseAfresh is Diagnose without what earlier requests of the shape learnt, which may be out of date at this one's place in the queue.
func (p *Pass) DiagnoseAfresh(c *Cursor, why RentBarrier) Diagnosis {
	c.Shape.prospects, c.diagnoses = nil, nil
	return p.Diagnose(c, why)
}

func (p *Pass) judge(c *Cursor, why RentBarrier) (Code, *FleetView) {
	if !why.isPending() && len(c.Shape.TakenDisks()) > 0 {
		return CodeVolumeInUse, nil
	}
	var open prospects
	var limited *FleetView
	binds := func(f *FleetView) bool { return f.Limits.Remaining(c.Owner) != placement.Unlimited }
	for _, f := range c.Shape.AllowedFleets {
		for _, s := range f.Sites {
			at := p.prospectsAt(c.Shape, s)
			if at.ever && (f.Limits.Remaining(c.Owner) < at.least || at.now && binds(f)) {
				limited = f
				continue
			}
			open = prospects{
				unheld: open.unheld || at.unheld, booted: open.booted || at.booted, idle: open.idle || at.idle,
				ever: open.ever || at.ever, scattered: open.scattered || at.scattered, butForPorts: open.butForPorts || at.butForPorts,
			}
		}
	}
	if why == RentOverLimit && limited == nil {
		limited = c.Shape.RentIn[slices.IndexFunc(c.Shape.RentIn, binds)]
	}
	switch {
	case why == RentQuoting, why == RentOffersTaken:
		return why.Code(), nil
	case open.unheld:
		return CodeReserved, nil
	case open.booted:
		return CodeProvisioning, nil
	case limited != nil && (!open.idle || limited.Limits.Remaining(c.Owner) < c.Shape.LeastGPUs && p.hasRoomIn(c.Shape, limited)):
		if tightest, _ := limited.Limits.Tightest(c.Owner); tightest.Usage(c.Owner).Budget != nil {
			return CodeBudget, limited
		}
		return CodeQuota, limited
	case open.idle && open.scattered:
		return CodeFragmented, nil
	case open.butForPorts:
		return CodePortInUse, nil
	case open.idle:
		return CodeBusy, nil
	case why != RentNotAllowed:
		return why.Code(), nil
	case open.ever:
		return CodeUnavailable, nil
	}
	return CodeNeverFits, nil
}

// Code is that of a request which only this keeps from starting.
func (r RentBarrier) Code() Code {
	switch r {
	case RentOverLimit:
		return CodeQuota
	case RentTooSoon:
		return CodeRentAfter
	case RentSetAside:
		return CodeBackoff
	case RentQuoting, RentOffersTaken:
		return CodeQuoting
	case RentNoOffers:
		return CodeNoOffers
	case RentAtLimit, RentNoRoom:
		return CodeFleetLimit
	}
	return CodeNeverFits
}

// Fragmented reports whether enough for the cursor's request is free at a site, though not on few enough hosts.
func (p *Pass) Fragmented(c *Cursor, s *Site) bool { return p.prospectsAt(c.Shape, s).scattered }

func (p *Pass) hasRoomIn(v *ShapeView, f *FleetView) bool {
	return slices.ContainsFunc(f.Sites, func(s *Site) bool { return p.prospectsAt(v, s).now })
}
