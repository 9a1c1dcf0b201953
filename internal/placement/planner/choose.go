package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// choice has an option for each rank. A rank that got none has a nil candidate.
type choice[S score[S]] []option[S]

// choose finds a candidate for every rank of a shape among those of one site, within an allowance, or none at all.
func choose[S score[S]](v *ShapeView, groups CandidateSet, allowed allowance, rate rater[S]) choice[S] {
	return complete(v, shortlists(v, groups, allowed, rate), allowed)
}

func complete[S score[S]](v *ShapeView, lists []shortlist[S], allowed allowance) choice[S] {
	chosen, gpus := match(v.Shape, lists), 0
	for _, o := range chosen {
		if o.Candidate == nil {
			return nil
		}
		gpus += o.TiedUp()
	}
	if chosen == nil || !allowed.covers(gpus) {
		return nil
	}
	return chosen
}

// assignment drops the scores.
func (c choice[S]) assignment() Assignment {
	if c == nil {
		return nil
	}
	suitable := make(Assignment, len(c))
	for rank, o := range c {
		suitable[rank] = o.Candidate
	}
	return suitable
}

// beats judges each choice by its worst candidate. Any choice beats none.
func (c choice[S]) beats(other choice[S]) bool {
	return c != nil && (other == nil || c.worst().before(other.worst()))
}

func (c choice[S]) worst() *option[S] {
	last := &c[0]
	for i := range c {
		if last.before(&c[i]) {
			last = &c[i]
		}
	}
	return last
}

// shortlist keeps the best options of a group. No group needs more than the gang has nodes, since the
// other ranks cannot take more hosts than that.
type shortlist[S score[S]] struct {
	options []option[S]
	size    int
}

func (l *shortlist[S]) offer(o *option[S]) {
	n := len(l.options)
	if n == l.size {
		if !o.before(&l.options[n-1]) {
			return
		}
		n--
	}
	i := n
	for i > 0 && o.before(&l.options[i-1]) {
		i--
	}
	l.options = slices.Insert(l.options[:n], i, *o)
}

// shortlists ranks each group's candidates, leaving out those that alone would exceed the allowance.
func shortlists[S score[S]](v *ShapeView, groups CandidateSet, allowed allowance, rate rater[S]) []shortlist[S] {
	lists := make([]shortlist[S], len(groups))
	var o option[S]
	for g, suitable := range groups {
		lists[g].size = v.NodeCount
		forNode := allowed.forNode(v, g)
		for i := range suitable {
			var ok bool
			o.Candidate = &suitable[i]
			if o.score, ok = rate(o.Candidate); ok && forNode.covers(o.TiedUp()) {
				lists[g].offer(&o)
			}
		}
	}
	return lists
}

// match gives as many ranks as it can a host of their own, and leaves the others empty. It returns nil
// if no rank has one.
func match[S score[S]](shape *placement.Shape, lists []shortlist[S]) choice[S] {
	if !slices.ContainsFunc(lists, func(l shortlist[S]) bool { return len(l.options) > 0 }) {
		return nil
	}
	chosen := make(choice[S], shape.Nodes())
	if len(lists) == 1 {
		copy(chosen, lists[0].options)
		return chosen
	}
	m := matching[S]{chosen: chosen, rankOn: map[*HostView]int{}}
	for g, l := range lists {
		for range shape.Groups[g].Nodes {
			m.options = append(m.options, l.options)
		}
	}
	for rank := range chosen {
		m.assign(rank, map[*HostView]bool{})
	}
	return chosen
}

// matching places ranks that ask for different things. A first-come choice could give a small rank the only
// host that suits a large one, so a rank may move an earlier one on (an augmenting path).
type matching[S score[S]] struct {
	options [][]option[S]
	chosen  choice[S]
	rankOn  map[*HostView]int
}

func (m *matching[S]) assign(rank int, tried map[*HostView]bool) bool {
	for _, o := range m.options[rank] {
		if _, taken := m.rankOn[o.Host]; !taken {
			m.chosen[rank], m.rankOn[o.Host] = o, rank
			return true
		}
	}
	for _, o := range m.options[rank] {
		if tried[o.Host] {
			continue
		}
		tried[o.Host] = true
		if m.assign(m.rankOn[o.Host], tried) {
			m.chosen[rank], m.rankOn[o.Host] = o, rank
			return true
		}
	}
	return false
}
