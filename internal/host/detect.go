package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
)

func (f *Facts) readGPUs(got reply) {
	if failure := got.all("nvidia-error"); len(failure) > 0 {
		f.lacks("nvidia-smi", "NVIDIA GPUs go unused, because nvidia-smi failed: "+summary(failure))
	}
	if f.GPUs = f.nvidiaGPUs(got); len(f.GPUs) > 0 {
		return
	}
	if failure := got.all("amd-error"); len(failure) > 0 {
		f.lacks("amd-smi", "AMD GPUs go unused, because amd-smi failed: "+summary(failure))
	} else if lines := got.all("amd"); len(lines) > 0 {
		var err error
		if f.GPUs, err = amdGPUs(lines, got.all("render")); err != nil {
			f.lacks("amd-smi", "AMD GPUs go unused: "+err.Error())
		}
	}
}

// csvRows reads nvidia-smi's rows of so many columns that start with an index, and skips its warnings.
func csvRows(lines []string, columns int) [][]string {
	var rows [][]string
	for _, line := range lines {
		row := strings.Split(strings.TrimSpace(line), ", ")
		if _, err := strconv.Atoi(row[0]); err == nil && len(row) == columns {
			rows = append(rows, row)
		}
	}
	return rows
}

// quantity reads the number that starts a value. "[N/A]" and its like have none.
func quantity(text string) (float64, bool) {
	first, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	value, err := strconv.ParseFloat(first, 64)
	return value, err == nil
}

func (f *Facts) nvidiaGPUs(got reply) []GPU {
	capabilities := map[string]string{}
	for _, row := range csvRows(got.all("capability"), 2) {
		if _, known := quantity(row[1]); known {
			capabilities[row[0]] = row[1]
		}
	}
	var gpus []GPU
	for _, row := range csvRows(got.all("nvidia"), 4) {
		g := GPU{Vendor: NVIDIA, Index: int(number(row[0])), ID: row[1], Name: gpu.Name(row[2]), ComputeCapability: capabilities[row[0]]}
		if slices := migSlices(g, row[2], got.all("mig")); len(slices) > 0 {
			gpus = append(gpus, slices...)
			continue
		}
		if mib, known := quantity(row[3]); known {
			g.MemoryGB = gpu.MemoryGB(mib)
		} else if row[3] == "[N/A]" {
			g.MemoryGB, g.UnifiedMemory = gpu.MemoryGB(float64(f.MemoryMiB)), true
		} else {
			f.lacks("gpu-memory", fmt.Sprintf("GPU %d fits no request for memory, because nvidia-smi gives %s", g.Index, row[3]))
		}
		gpus = append(gpus, g)
	}
	return gpus
}

var migPattern = regexp.MustCompile(`^\s+MIG (\S*?(\d+)gb\S*)\s+Device\s+\d+: \(UUID: ([^)]+)\)`)

// migSlices finds a GPU's slices in the output of `nvidia-smi -L`.
func migSlices(parent GPU, rawName string, listing []string) []GPU {
	var slices []GPU
	under := false
	for _, line := range listing {
		if strings.HasPrefix(line, "GPU ") {
			under = strings.HasPrefix(line, fmt.Sprintf("GPU %d:", parent.Index))
		} else if match := migPattern.FindStringSubmatch(line); match != nil && under {
			slice := parent
			slice.MIG, slice.ID, slice.MemoryGB = true, match[3], float64(number(match[2]))
			slice.Name = gpu.Name(rawName + " MIG " + match[1])
			slices = append(slices, slice)
		}
	}
	return slices
}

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

// amdGPUs takes renderLinks as "link target" lines.
func amdGPUs(lines, renderLinks []string) ([]GPU, error) {
	devices, err := amdDevices(lines)
	var gpus []GPU
	for _, device := range devices {
		g := GPU{Vendor: AMD, Index: device.GPU, ID: device.Bus.BDF, Name: gpu.Name(device.ASIC.MarketName)}
		if device.VRAM.Size.known {
			g.MemoryGB = gpu.MemoryGB(device.VRAM.Size.value)
		}
		for _, line := range renderLinks {
			if node, ok := strings.CutPrefix(line, "/dev/dri/by-path/pci-"+strings.ToLower(g.ID)+"-render "); ok {
				g.RenderNode = node
			}
		}
		gpus = append(gpus, g)
	}
	return gpus, err
}
