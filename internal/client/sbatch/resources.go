package sbatch

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/spec"
)

// readResources works out what one node needs. Slurm's tasks count only towards that: the script is started once on each node.
func (c *converter) readResources(all directives) {
	tasks := cmp.Or(c.count(all, ntasksPerNode), c.perNode(c.count(all, ntasks)), 1)
	gpuCount := c.readGPUs(all, tasks)

	cpus := tasks
	name, d := c.oneOf(all, "resources.cpu", cpusPerTask, cpusPerGPU)
	switch name {
	case cpusPerGPU:
		cpus = c.needGPUs(d, gpuCount) * c.count(all, name)
	case cpusPerTask:
		cpus *= c.count(all, name)
	}
	if name != "" || cpus > 1 {
		c.run.Resources.CPU.Count.Min = &cpus
	}

	switch name, d := c.oneOf(all, "resources.memory", mem, memPerCPU, memPerGPU); name {
	case mem:
		c.readMemory(d, 1)
	case memPerCPU:
		c.readMemory(d, cpus)
	case memPerGPU:
		c.readMemory(d, c.needGPUs(d, gpuCount))
	}
}

// perNode shares out a whole job's number, rounding up.
func (c *converter) perNode(total int) int {
	return (total + c.run.NodeCount() - 1) / c.run.NodeCount()
}

var positive = regexp.MustCompile(`^0*[1-9]\d{0,5}$`)

// count is 0 for an option that was not given.
func (c *converter) count(all directives, name option) int {
	d, given := all[name]
	if given && !positive.MatchString(d.value) {
		c.invalid(d, "a count", "write a whole number from 1 up")
		return 1
	}
	return number(d.value)
}

// oneOf returns the one that was given of the options which decide a key, if any.
func (c *converter) oneOf(all directives, key string, names ...option) (chosen option, first directive) {
	for _, name := range names {
		if d, given := all[name]; given && chosen != "" {
			c.fail(d.place, fmt.Sprintf("it cannot go with %s on line %d", first.option, first.line), "keep one of them")
		} else if given {
			chosen, first, c.origins[key] = name, d, d.place
		}
	}
	return chosen, first
}

func (c *converter) needGPUs(d directive, count int) int {
	if count == 0 {
		c.fail(d.place, "the script asks for no GPU", "add --gpus, or remove this")
	}
	return count
}

var (
	memoryFormat = regexp.MustCompile(`(?i)^(\d{1,12})(?:([kmgt])b?)?$`)
	unitsInGB    = map[string]spec.Size{"k": 1.0 / (1 << 20), "": 1.0 / (1 << 10), "m": 1.0 / (1 << 10), "g": 1, "t": 1 << 10}
)

func (c *converter) readMemory(d directive, times int) {
	switch m := memoryFormat.FindStringSubmatch(d.value); {
	case m == nil:
		c.invalid(d, "an amount of memory", "write a whole number and K, M, G or T, such as 64G; a bare number is megabytes")
	case number(m[1]) == 0:
		c.warn(d.place, "0 does not get all of a node's memory here", "write how much the job needs")
	default:
		c.run.Resources.Memory.Min = new(spec.Size(number(m[1])) * unitsInGB[strings.ToLower(m[2])] * spec.Size(times))
	}
}

var (
	// gpuFormat is TYPE:COUNT, COUNT or, after gpu: in --gres, also TYPE or nothing.
	gpuFormat = regexp.MustCompile(`^(?:([\w.-]*[A-Za-z][\w.-]*)(?::(\d{1,6}))?|(\d{1,6}))?$`)
	// memoryInType is how sites tell apart the sizes of one model, as in a100_80gb.
	memoryInType = regexp.MustCompile(`(?i)[_-](\d{1,4})gb?$`)
)

// readGPUs returns the number on each node. Slurm lets several options agree on it, so the largest counts.
func (c *converter) readGPUs(all directives, tasks int) (most int) {
	var model string
	for _, name := range []option{gres, gpus, gpusPerNode, gpusPerTask} {
		d, given := all[name]
		requests := strings.Split(d.value, ",")
		if given && name == gres {
			requests = c.gpusOfGres(d)
		}
		if !given || len(requests) == 0 {
			continue
		}
		m := gpuFormat.FindStringSubmatch(requests[0])
		if m == nil || len(requests) > 1 {
			c.invalid(d, "a request for GPUs of one type", "write it like --gres=gpu:2, --gres=gpu:a100:2 or --gpus=a100:2")
			return 1
		}
		count := number(cmp.Or(m[2], m[3], "1"))
		switch {
		case name == gpusPerTask:
			count *= tasks
		case name == gpus && count%c.run.NodeCount() != 0:
			c.warn(d.place, fmt.Sprintf("every node gets the same number of GPUs, so each gets %d", c.perNode(count)), "")
			fallthrough
		case name == gpus:
			count = c.perNode(count)
		}
		most, model, c.origins["resources.gpu"] = max(most, count), cmp.Or(m[1], model), d.place
	}
	if most > 0 {
		c.run.Resources.GPU = gpusOfType(model, most)
	}
	return most
}

func gpusOfType(model string, count int) *spec.GPU {
	wanted := &spec.GPU{Count: spec.Range[int]{Min: &count, Max: &count}}
	if m := memoryInType.FindStringSubmatch(model); m != nil {
		model, wanted.Memory.Min = strings.TrimSuffix(model, m[0]), new(spec.Size(number(m[1])))
	}
	if model != "" {
		wanted.Name = []string{gpu.Name(model)}
	}
	return wanted
}

// gpusOfGres returns what follows gpu: in each of the generic resources, and warns of the others.
func (c *converter) gpusOfGres(d directive) (requests []string) {
	for resource := range strings.SplitSeq(d.value, ",") {
		switch kind, request, _ := strings.Cut(strings.TrimPrefix(resource, "gres/"), ":"); strings.ToLower(kind) {
		case "gpu":
			requests = append(requests, request)
		case "none":
		default:
			c.warn(d.place, fmt.Sprintf("%q has no effect", resource), "of generic resources, only gpu is read")
		}
	}
	return requests
}
