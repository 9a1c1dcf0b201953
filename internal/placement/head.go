package placement

import "container/heap"

// Head lists the first n requests of the queue in order. Its cost does not grow with those behind them.
func (s *State) Head(n int) []Request {
	p := pass{queue: make(cursors, len(s.classes))}
	for i, c := range s.classes {
		p.queue[i] = &cursor{class: c}
		p.queue[i].moveTo(0)
	}
	heap.Init(&p.queue)
	var head []Request
	for len(head) < n && len(p.queue) > 0 {
		head = append(head, p.queue[0].entry().Request)
		p.moveOn(p.queue[0].next + 1)
	}
	return head
}
