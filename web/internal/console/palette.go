package console

import "hash/crc32"

// hues is how many colours the style sheet has for telling runs and series apart.
const hues = 20

func hueOf(runID string) int { return int(crc32.ChecksumIEEE([]byte(runID)) % hues) }

// palette gives each run its own hue, or the next free one. Once all are taken, it gives the one that was drawn longest ago.
type palette struct {
	byRun map[string]int
	// drawn has the turn at which each hue was last asked for.
	drawn [hues]int
	turn  int
}

// Hue returns a run's hue, which is the same at every call.
func (p *palette) Hue(runID string) int {
	hue, known := p.byRun[runID]
	if !known {
		own := hueOf(runID)
		hue = own
		for step := range hues {
			if next := (own + step) % hues; p.drawn[next] < p.drawn[hue] {
				hue = next
			}
		}
		if p.byRun == nil {
			p.byRun = map[string]int{}
		}
		p.byRun[runID] = hue
	}
	p.turn++
	p.drawn[hue] = p.turn
	return hue
}
