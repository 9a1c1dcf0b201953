package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
)

// amdQuery asks about the chosen device, or all.
func amdQuery(name, query string, device ...string) probe {
	command := "bounded amd-smi " + query + " --json"
	if len(device) > 0 {
		command += " -g " + words(device...)
	}
	return probe{name, command}
}

func listAMD(suffix string, device ...string) probe {
	return amdQuery("amd-smi"+suffix, "static --asic --vram --bus", device...)
}

func listAMDErrors(suffix string, device ...string) probe {
	return amdQuery("amd-ecc"+suffix, "metric --ecc", device...)
}

var listAMDNodes = probe{"amd-nodes", "amd_nodes"}

// amdValue is a number as amd-smi prints it: bare, as text with a unit, or as {value, unit}.
type amdValue struct {
	value float64
	known bool
}

func (v *amdValue) UnmarshalJSON(data []byte) error {
	var wrapped struct{ Value json.RawMessage }
	if json.Unmarshal(data, &wrapped) == nil && wrapped.Value != nil {
		data = wrapped.Value
	}
	v.value, v.known = quantity(strings.Trim(string(data), `"`))
	return nil
}

// amdDevice is an entry of `amd-smi static` or `amd-smi metric`.
type amdDevice struct {
	GPU  int
	ASIC struct {
		MarketName string `json:"market_name"`
	}
	VRAM  struct{ Size amdValue }
	Bus   struct{ BDF string }
	Usage struct {
		Activity amdValue `json:"gfx_activity"`
	}
	Memory struct {
		Used amdValue `json:"used_vram"`
	} `json:"mem_usage"`
	ECC struct {
		Uncorrectable amdValue `json:"total_uncorrectable_count"`
	}
}

func amdDevices(lines []string) ([]amdDevice, error) {
	for skip, line := range lines { // warnings may come first
		if !strings.HasPrefix(line, "[") && !strings.HasPrefix(line, "{") {
			continue
		}
		var wrapped struct {
			Devices []amdDevice `json:"gpu_data"`
		}
		decoder := json.NewDecoder(strings.NewReader(strings.Join(lines[skip:], "\n")))
		var err error
		if line[0] == '[' {
			err = decoder.Decode(&wrapped.Devices)
		} else {
			err = decoder.Decode(&wrapped)
		}
		// A whole section may be "N/A".
		if mistyped := new(json.UnmarshalTypeError); err == nil || errors.As(err, &mistyped) {
			return wrapped.Devices, nil
		}
	}
	return nil, errors.New("amd-smi printed no JSON: " + summary(lines))
}

// amdGPUs reads the answers to listAMD and listAMDNodes.
func amdGPUs(lines, nodes []string) ([]GPU, error) {
	devices, err := amdDevices(lines)
	var gpus []GPU
	for _, device := range devices {
		g := GPU{Vendor: AMD, Index: device.GPU, ID: device.Bus.BDF, Bus: strings.ToLower(device.Bus.BDF), Name: gpu.Name(device.ASIC.MarketName)}
		if device.VRAM.Size.known {
			g.MemoryGB = gpu.MemoryGB(device.VRAM.Size.value)
		}
		for _, line := range nodes {
			if node, ok := strings.CutPrefix(line, "/dev/dri/by-path/pci-"+g.Bus+"-render "); ok {
				g.RenderNode, g.ROCr = node, rocrDevice(node, nodes)
			}
		}
		gpus = append(gpus, g)
	}
	return gpus, err
}

// rocrDevice finds a render node among lines of "node NUMBER RENDER_NODE UNIQUE_ID". ROCr counts devices in the order of those numbers.
func rocrDevice(renderNode string, lines []string) *ROCrDevice {
	var nodes [][]string
	for _, line := range lines {
		if fields := strings.Fields(line); len(fields) == 4 && fields[0] == "node" {
			nodes = append(nodes, fields[1:])
		}
	}
	slices.SortFunc(nodes, func(a, b []string) int { return cmp.Compare(number(a[0]), number(b[0])) })
	index := slices.IndexFunc(nodes, func(node []string) bool { return node[1] == renderNode })
	if index < 0 {
		return nil
	}
	device := &ROCrDevice{Index: index}
	if unique, err := strconv.ParseUint(nodes[index][2], 10, 64); err == nil && unique != 0 {
		device.UUID = fmt.Sprintf("GPU-%016x", unique)
	}
	return device
}

func (f *Facts) readAMD(heard map[string]answer) {
	said := heard["amd-smi"]
	gpus, err := amdGPUs(said.lines, heard["amd-nodes"].lines)
	switch {
	case len(gpus) > 0:
		f.offer(gpus)
	case !said.ok():
		f.toolFailed("AMD", "amd-smi", said)
	case err != nil:
		f.lacks("amd-smi", "AMD GPUs go unused: "+err.Error())
	}
}

// amdSMI checks AMD's GPUs.
type amdSMI struct{}

func (amdSMI) program() string { return "amd-smi" }

func (amdSMI) probes([]GPU) []probe { return []probe{listAMD(""), listAMDErrors(""), listAMDNodes} }

func (amdSMI) probesOf(g GPU, suffix string) []probe {
	return []probe{listAMD(suffix, g.ID), listAMDErrors(suffix, g.ID)}
}

func (amdSMI) read(heard map[string]answer, suffix string) toolReport {
	seen := toolReport{damage: map[int][]Fault{}}
	seen.gpus, _ = amdGPUs(heard["amd-smi"+suffix].lines, heard["amd-nodes"].lines) // what cannot be read is missing
	devices, _ := amdDevices(heard["amd-ecc"+suffix].lines)                         // not every GPU counts its errors
	for _, device := range devices {
		if count := int64(device.ECC.Uncorrectable.value); count > 0 {
			seen.damage[device.GPU] = []Fault{eccFault(count)}
		}
	}
	return seen
}

func (amdSMI) logged(map[string]answer, GPU) []Fault { return nil }
