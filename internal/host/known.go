package host

import (
	"cmp"
	"slices"
)

// recognise finds the known GPUs among those seen, and returns them in their old order under their present
// names. A GPU that is gone is taken to have been replaced by a new one of its model in its slot.
func recognise(known, seen []GPU) (current []GPU, found []bool) {
	current, found = slices.Clone(known), make([]bool, len(known))
	unclaimed := slices.DeleteFunc(slices.Clone(seen), func(g GPU) bool { return g.Unidentified })
	for _, same := range []func(old, now GPU) bool{sameID, sameSlot} {
		for i, old := range known {
			at := slices.IndexFunc(unclaimed, func(now GPU) bool { return same(old, now) })
			if found[i] || at < 0 {
				continue
			}
			now, g := unclaimed[at], &current[i]
			g.Index, g.ID, g.Name, g.Bus, g.Parent, g.Unidentified = now.Index, now.ID, now.Name, now.Bus, now.Parent, false
			g.RenderNode, g.ROCr = cmp.Or(now.RenderNode, g.RenderNode), cmp.Or(now.ROCr, g.ROCr)
			unclaimed, found[i] = slices.DeleteFunc(unclaimed, func(other GPU) bool { return other.ID == now.ID }), true
		}
	}
	return current, found
}

func sameID(old, now GPU) bool { return old.ID == now.ID }

func sameSlot(old, now GPU) bool {
	return old.Name == now.Name && (old.Bus == now.Bus && old.Bus != "" || old.Bus == "" && old.Index == now.Index)
}

// offer makes the model with the most memory the host's GPUs, since its blocks must be equal.
func (f *Facts) offer(gpus []GPU) {
	type model struct {
		name     string
		memoryGB float64
	}
	counts, best := map[model]int{}, model{memoryGB: -1}
	for _, g := range gpus {
		counts[model{g.Name, g.MemoryGB}]++
	}
	for _, g := range gpus {
		if m := (model{g.Name, g.MemoryGB}); cmp.Or(cmp.Compare(m.memoryGB, best.memoryGB), cmp.Compare(counts[m], counts[best])) > 0 {
			best = m
		}
	}
	for _, g := range gpus {
		if (model{g.Name, g.MemoryGB}) == best {
			f.GPUs = append(f.GPUs, g)
		} else {
			f.UnusedGPUs = append(f.UnusedGPUs, g)
		}
	}
}

// Keeping returns the facts of a host that had others before, with the GPUs and the Docker that it had then.
// What it has lost is for a check to report. It may gain GPUs, or change them all for as many that are as large.
func (f Facts) Keeping(before Facts) Facts {
	mended := func(names ...string) {
		f.Missing = slices.DeleteFunc(slices.Clone(f.Missing), func(m Missing) bool { return slices.Contains(names, m.Name) })
	}
	if before.Docker && !f.Docker {
		f.Docker, f.DockerBridge, f.DockerGPU = true, before.DockerBridge, before.DockerGPU
		mended("docker")
	}
	if len(before.GPUs) == 0 || f.outgrows(before.GPUs) {
		return f
	}
	if len(f.GPUs) == 0 {
		f.DockerGPU = before.DockerGPU
		mended("nvidia-smi", "amd-smi")
	}
	seen := slices.Concat(f.GPUs, f.UnusedGPUs)
	f.GPUs, _ = recognise(before.GPUs, seen)
	f.UnusedGPUs = slices.DeleteFunc(seen, func(g GPU) bool {
		return g.Unidentified || slices.ContainsFunc(f.GPUs, func(used GPU) bool { return used.ID == g.ID })
	})
	return f
}

func (f Facts) outgrows(known []GPU) bool {
	if len(f.GPUs) < len(known) || slices.ContainsFunc(f.GPUs, func(g GPU) bool { return g.Unidentified }) {
		return false
	}
	if _, offered := recognise(known, f.GPUs); !slices.Contains(offered, false) {
		return len(f.GPUs) > len(known)
	}
	_, present := recognise(known, slices.Concat(f.GPUs, f.UnusedGPUs))
	return !slices.Contains(present, true) && !slices.ContainsFunc(known, func(g GPU) bool { return g.MemoryGB > f.GPUs[0].MemoryGB })
}

// Accepted returns the facts without the GPUs that do not answer.
func (f Facts) Accepted() Facts {
	f.GPUs = slices.DeleteFunc(slices.Clone(f.GPUs), func(g GPU) bool { return g.Unidentified })
	return f
}
