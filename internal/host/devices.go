package host

import (
	"strconv"
	"strings"
)

// deviceVariables confine a job to its GPUs. Where the job sets one itself, its numbers count the
// leased GPUs from 0, as they would in a container, so it can narrow its share but not widen it.
func deviceVariables(j Job) map[string]string {
	// pick lists the names of the GPUs that the job's own value of a variable selects.
	pick := func(variable string, name func(position int, gpu GPU) string) string {
		var names []string
		own, narrowed := j.Env[variable]
		if !narrowed {
			for position, gpu := range j.GPUs {
				names = append(names, name(position, gpu))
			}
		}
		for field := range strings.SplitSeq(own, ",") {
			if position, err := strconv.Atoi(strings.TrimSpace(field)); err == nil && position >= 0 && position < len(j.GPUs) {
				names = append(names, name(position, j.GPUs[position]))
			}
		}
		return strings.Join(names, ",")
	}
	byPosition := func(position int, _ GPU) string { return strconv.Itoa(position) }
	byDevice := func(position int, gpu GPU) string {
		// Numbers are preferred wherever they are safe: some programs, such as vLLM, crash on anything else.
		switch {
		case j.Container != nil && !j.Container.privileged() && (!gpu.MIG || len(j.GPUs) == 1): // it has no other devices
			return strconv.Itoa(position)
		case gpu.MIG, j.GPUsByID && gpu.Vendor == NVIDIA:
			return gpu.ID
		case j.GPUsByID && gpu.ROCr != nil && gpu.ROCr.UUID != "":
			return gpu.ROCr.UUID
		case gpu.ROCr != nil:
			return strconv.Itoa(gpu.ROCr.Index)
		default:
			return strconv.Itoa(gpu.Index)
		}
	}
	const cuda, rocr, hip = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"
	switch {
	case len(j.GPUs) == 0:
		return map[string]string{cuda: "", rocr: "", hip: ""}
	case j.GPUs[0].Vendor == AMD: // HIP counts among the devices that ROCR leaves visible
		return map[string]string{rocr: pick(rocr, byDevice), hip: pick(hip, byPosition)}
	default: // the order makes CUDA's numbers those of nvidia-smi
		return map[string]string{cuda: pick(cuda, byDevice), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
	}
}

// gpuList is what the host keeps of a job's GPUs, for Usage: "vendor index id" for each.
func gpuList(gpus []GPU) string {
	var lines []string
	for _, gpu := range gpus {
		lines = append(lines, string(gpu.Vendor)+" "+strconv.Itoa(gpu.Index)+" "+gpu.ID)
	}
	return strings.Join(lines, "\n")
}
