package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// gpuTool is how one vendor's GPUs are checked.
type gpuTool interface {
	program() string
	// probes ask about every GPU. The first of them lists the devices, and is named after the program.
	probes(known []GPU) []probe
	// probesOf ask about one GPU's device alone, under the names of probes with a suffix.
	probesOf(gpu GPU, suffix string) []probe
	// read returns the GPUs that answered the probes with a suffix.
	read(heard map[string]answer, suffix string) toolReport
	// logged returns what the kernel's log has on a GPU, which need not have answered.
	logged(heard map[string]answer, gpu GPU) []Fault
}

// toolReport is what a tool said.
type toolReport struct {
	gpus []GPU
	// damage is by the device's index.
	damage   map[int][]Fault
	warnings []string
}

func toolOf(gpus []GPU) gpuTool {
	if gpus[0].Vendor == AMD {
		return amdSMI{}
	}
	return nvidiaSMI{}
}

func deviceSuffix(gpu GPU) string { return fmt.Sprint("-", gpu.Index) }

// checkGPUs goes by the answers about all GPUs, and asks singly those that are not among them: one
// lost device can fail the query for all.
func (h *Host) checkGPUs(ctx context.Context, known []GPU, heard round, checkup *Checkup) error {
	tool := toolOf(known)
	seen, all := tool.read(heard.answers, ""), heard.answers[tool.program()]
	_, found := recognise(known, seen.gpus)
	var probes []probe
	var asked []string
	for i, gpu := range known {
		if suffix := deviceSuffix(gpu); !found[i] && !all.ok() && !all.absent() && !slices.Contains(asked, suffix) {
			probes, asked = append(probes, tool.probesOf(gpu, suffix)...), append(asked, suffix)
		}
	}
	if len(probes) > 0 {
		singly, err := h.probeAll(ctx, secondLimit, probes...)
		if err != nil {
			return err
		}
		maps.Copy(heard.answers, singly.answers)
		for _, suffix := range asked {
			seen.add(tool.read(heard.answers, suffix))
		}
	}

	checkup.GPUs, found = recognise(known, seen.gpus)
	for i, gpu := range checkup.GPUs {
		faults := tool.logged(heard.answers, gpu)
		if found[i] {
			faults = append(faults, seen.damage[gpu.Index]...)
		} else {
			own, wasAsked := heard.answers[tool.program()+deviceSuffix(gpu)]
			if !wasAsked {
				own = all
			}
			faults = append(faults, missing(tool.program(), own))
		}
		for _, fault := range faults {
			fault.GPU = gpu.ID
			checkup.Faults = append(checkup.Faults, fault)
		}
	}
	slices.Sort(seen.warnings)
	checkup.Warnings = slices.Compact(seen.warnings)
	return nil
}

func (s *toolReport) add(more toolReport) {
	s.gpus, s.warnings = append(s.gpus, more.gpus...), append(s.warnings, more.warnings...)
	maps.Copy(s.damage, more.damage)
}

func missing(program string, said answer) Fault {
	why := program + " does not list it"
	if !said.ok() {
		why = said.failure(program)
	}
	return Fault{Kind: FaultMissing, Detail: "no answer (" + why + ")"}
}

func eccFault(count int64) Fault {
	return Fault{Kind: FaultECC, Detail: fmt.Sprintf("uncorrected ECC errors (%d)", count), Evidence: fmt.Sprint(count)}
}
