package planner

import (
	"container/heap"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// account is the whole queue, a project in it, or a user in that project. Within a priority its members take turns by
// fair share. Where there is no fair share, one account stands for all.
type account struct {
	// used is its recent GPU time in seconds, with what the pass has started for it.
	used, weight float64
	parent       *account
	// It has either members or cursors: those that still have something to walk.
	members accounts
	cursors cursors
	// first is the cursor whose turn it is within the account, and priority is that one's.
	first    *Cursor
	priority int
}

type accounts []*account

func (q accounts) Len() int      { return len(q) }
func (q accounts) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *accounts) Push(a any)   { *q = append(*q, a.(*account)) }

func (q accounts) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	if ofA, ofB := a.used/a.weight, b.used/b.weight; ofA != ofB {
		return ofA < ofB
	}
	return a.first.sortKey.Compare(&b.first.sortKey) < 0
}

func (q *accounts) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// RecentUse is the GPU time, in seconds, of each owner whose place in the queue depends on it. See placement.PastUse.
func RecentUse(s *state.State, now time.Time) map[placement.Owner]float64 {
	used, sharing := map[placement.Owner]float64{}, s.Sharing()
	if !sharing.Fair() {
		return used
	}
	for _, past := range s.PastUses() {
		used[past.Owner()] = placement.Decayed(past.GPUSeconds, now.Sub(past.At), sharing.HalfLife(past.Owner()))
	}
	// Leases far outnumber their owners, so who pays is looked up once for each owner and fleet.
	type holder struct {
		placement.Owner
		fleet string
	}
	type payer struct {
		halfLife time.Duration
		used     *float64
	}
	payersOf, running := map[holder][]payer{}, map[placement.Owner]*float64{}
	for l := range s.EachLease {
		fleet, gpus := s.TiedUp(l)
		payers, known := payersOf[holder{l.Request.Owner(), fleet}]
		if !known {
			for owner, halfLife := range s.Payers(&l.Request, fleet) {
				if running[owner] == nil {
					running[owner] = new(used[owner])
				}
				payers = append(payers, payer{halfLife, running[owner]})
			}
			payersOf[holder{l.Request.Owner(), fleet}] = payers
		}
		held := now.Sub(l.Since)
		for _, payer := range payers {
			*payer.used += max(placement.Accrued(gpus, held, payer.halfLife), startCharge(gpus))
		}
	}
	for owner, total := range running {
		used[owner] = *total
	}
	return used
}

func startCharge(gpus int) float64 { return float64(gpus) * placement.StartCharge.Seconds() }

// accountOf returns the account whose cursors an owner's are among.
func (p *Pass) accountOf(owner placement.Owner) *account {
	a := &p.queue
	if p.accounts == nil {
		return a
	}
	if own := p.accounts[owner]; own != nil && owner.User != "" {
		return own
	}
	for _, member := range []placement.Owner{{Project: owner.Project}, owner} {
		if member.User != "" && p.State.Sharing().HalfLife(member) == 0 {
			break
		}
		if p.accounts[member] == nil {
			p.accounts[member] = &account{used: p.recentUse[member], weight: p.State.Sharing().Weight(member), parent: a}
		}
		a = p.accounts[member]
	}
	return a
}

// enqueue puts cursors in the queue.
func (p *Pass) enqueue(cursors ...*Cursor) {
	for _, c := range cursors {
		a := p.accountOf(c.Owner)
		a.join()
		a.cursors = append(a.cursors, c)
	}
	p.queue.sort()
}

// join makes an account one of its parent's members, before it is given its first member or cursor.
func (a *account) join() {
	if a.parent != nil && len(a.cursors)+len(a.members) == 0 {
		a.parent.join()
		a.parent.members = append(a.parent.members, a)
	}
}

func (a *account) sort() {
	for _, member := range a.members {
		member.sort()
	}
	heap.Init(&a.members)
	heap.Init(&a.cursors)
	a.findFirst()
}

func (a *account) findFirst() {
	switch {
	case len(a.cursors) > 0:
		a.first, a.priority = a.cursors[0], a.cursors[0].sortKey.Priority()
	case len(a.members) > 0:
		a.first, a.priority = a.members[0].first, a.members[0].priority
	default:
		a.first = nil
	}
}

// moveOn takes the first cursor to the entry at an index, or drops it if its class has no more. It also follows a charge.
func (a *account) moveOn(next int) {
	switch {
	case len(a.members) > 0:
		if a.members[0].moveOn(next); a.members[0].first == nil {
			heap.Pop(&a.members)
		} else {
			heap.Fix(&a.members, 0)
		}
	case next < len(a.first.Entries):
		a.first.moveTo(next)
		heap.Fix(&a.cursors, 0)
	default:
		heap.Pop(&a.cursors)
	}
	a.findFirst()
}

// chargeStart counts a start in a fleet against the accounts of the first cursor.
func (p *Pass) chargeStart(r *placement.Request, fleet string, gpus int) {
	if p.accounts == nil {
		return
	}
	for owner := range p.State.Payers(r, fleet) {
		p.accounts[owner].used += startCharge(gpus)
	}
}
