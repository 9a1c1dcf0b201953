package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/gpu"
)

const (
	// maxNVIDIADevices is how many indexes are tried on a new host whose query for all devices fails.
	maxNVIDIADevices = 16
	// lostDevice is in what nvidia-smi prints for a device that has fallen off the bus.
	lostDevice = "device handle"
	// drainXids are the codes after which NVIDIA advises a reset, a reboot or a repair. A program's own bugs raise others.
	drainXids = "46|48|54|62|64|74|79|95|109|110|119|120|136|140|143|144|145|146|147|148|149|150|155|156|158"
)

var (
	busPattern = regexp.MustCompile(`([0-9a-f]{4,8}):([0-9a-f]{2}:[0-9a-f]{2})`)
	migPattern = regexp.MustCompile(`^\s+MIG (\S*?(\d+)gb\S*)\s+Device\s+\d+: \(UUID: ([^)]+)\)`)
	xidPattern = regexp.MustCompile(`NVRM: Xid \(([^)]*)\): (` + drainXids + `),`)
)

// busIn finds a PCI address, of which each tool has its own spelling.
func busIn(text string) string {
	match := busPattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return ""
	}
	domain, _ := strconv.ParseUint(match[1], 16, 32) // the pattern has checked it
	return fmt.Sprintf("%04x:%s.0", domain, match[2])
}

// nvidiaQuery asks about the chosen devices, or all. One field that a driver does not know fails a whole
// query, so the newer fields each have their own.
func nvidiaQuery(name, query string, devices ...string) probe {
	command := "bounded nvidia-smi " + query + " --format=csv,noheader,nounits"
	if len(devices) > 0 {
		command += " -i " + quote(strings.Join(devices, ","))
	}
	return probe{name, command}
}

func listNVIDIA(suffix string, devices ...string) probe {
	return nvidiaQuery("nvidia-smi"+suffix, "--query-gpu=index,uuid,pci.bus_id,name,memory.total,ecc.errors.uncorrected.volatile.total", devices...)
}

func listRemaps(suffix string, devices ...string) probe {
	return nvidiaQuery("remap"+suffix, "--query-remapped-rows=gpu_uuid,remapped_rows.failure", devices...)
}

var listMIG = probe{"mig", "bounded nvidia-smi -L"}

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

// nvidiaDevice is a row of listNVIDIA.
type nvidiaDevice struct {
	GPU
	rawName, memory, eccErrors string
}

// nvidiaDevices goes by the rows and not by the exit code, which a mere warning also sets.
func nvidiaDevices(lines []string) []nvidiaDevice {
	var devices []nvidiaDevice
	for _, row := range csvRows(lines, 6) {
		text := strings.Join(row, ",")
		if strings.HasPrefix(row[1], "[") || strings.Contains(text, "GPU is lost") || strings.Contains(text, "GPU requires reset") {
			continue
		}
		g := GPU{Vendor: NVIDIA, Index: int(number(row[0])), ID: row[1], Bus: busIn(row[2]), Name: gpu.Name(row[3])}
		devices = append(devices, nvidiaDevice{GPU: g, rawName: row[3], memory: row[4], eccErrors: row[5]})
	}
	return devices
}

// migSlices finds the device's slices in the output of `nvidia-smi -L`.
func (d nvidiaDevice) migSlices(listing []string) []GPU {
	var all []GPU
	under := false
	for _, line := range listing {
		if strings.HasPrefix(line, "GPU ") {
			under = strings.HasPrefix(line, fmt.Sprintf("GPU %d:", d.Index))
		} else if match := migPattern.FindStringSubmatch(line); match != nil && under {
			slice := d.GPU
			slice.MIG, slice.Parent, slice.ID, slice.MemoryGB = true, d.ID, match[3], float64(number(match[2]))
			slice.Name = gpu.Name(d.rawName + " MIG " + match[1])
			all = append(all, slice)
		}
	}
	return all
}

// findNVIDIA adds to what listNVIDIA said, and reads it all.
func (h *Host) findNVIDIA(ctx context.Context, heard map[string]answer, f *Facts) error {
	ask := func(probes ...probe) error {
		more, err := h.probeAll(ctx, secondLimit, probes...)
		maps.Copy(heard, more.answers)
		return err
	}
	if strings.Contains(strings.Join(heard["nvidia-smi"].lines, "\n"), lostDevice) {
		var probes []probe
		for index := range maxNVIDIADevices {
			probes = append(probes, listNVIDIA(deviceSuffix(GPU{Index: index}), strconv.Itoa(index)))
		}
		if err := ask(probes...); err != nil {
			return err
		}
	}
	if devices, _ := answeringNVIDIA(heard); len(devices) > 0 {
		var ids []string
		for _, device := range devices {
			ids = append(ids, device.ID)
		}
		err := ask(listMIG, nvidiaQuery("capability", "--query-gpu=index,compute_cap", ids...), nvidiaQuery("mig-mode", "--query-gpu=index,mig.mode.current", ids...))
		if err != nil {
			return err
		}
	}
	f.readNVIDIA(heard)
	return nil
}

// answeringNVIDIA returns the devices that answered, and the places of those that are there but did not.
func answeringNVIDIA(heard map[string]answer) (devices []nvidiaDevice, lost []GPU) {
	if _, singly := heard["nvidia-smi-0"]; !singly {
		return nvidiaDevices(heard["nvidia-smi"].lines), nil
	}
	for index := range maxNVIDIADevices {
		lines := heard["nvidia-smi"+deviceSuffix(GPU{Index: index})].lines
		devices = append(devices, nvidiaDevices(lines)...)
		if text := strings.Join(lines, "\n"); len(nvidiaDevices(lines)) == 0 && strings.Contains(text, lostDevice) {
			lost = append(lost, GPU{Index: index, Bus: busIn(text)})
		}
	}
	return devices, lost
}

func (f *Facts) readNVIDIA(heard map[string]answer) {
	devices, lost := answeringNVIDIA(heard)
	if len(devices) == 0 {
		f.toolFailed("NVIDIA", "nvidia-smi", heard["nvidia-smi"])
		return
	}
	column := func(probe string, device nvidiaDevice) string {
		for _, row := range csvRows(heard[probe].lines, 2) {
			if int(number(row[0])) == device.Index {
				return row[1]
			}
		}
		return ""
	}
	var gpus []GPU
	for _, device := range devices {
		if _, known := quantity(column("capability", device)); known {
			device.ComputeCapability = column("capability", device)
		}
		cut := device.migSlices(heard["mig"].lines)
		switch {
		case len(cut) > 0:
			gpus = append(gpus, cut...)
		case column("mig-mode", device) == "Enabled":
			f.lacks("mig-slices", fmt.Sprintf("GPU %d goes unused, because it is in MIG mode and has no slices: make some, or turn MIG off", device.Index))
		default:
			gpus = append(gpus, f.withMemory(device))
		}
	}
	f.offer(gpus)
	if len(f.GPUs) == 0 || f.GPUs[0].MIG {
		return
	}
	for _, place := range lost { // it keeps its block, so that mending it renumbers nothing
		g := f.GPUs[0]
		g.Index, g.Bus, g.ID, g.Unidentified = place.Index, place.Bus, cmp.Or(place.Bus, fmt.Sprint("index-", place.Index)), true
		f.GPUs = append(f.GPUs, g)
	}
	slices.SortStableFunc(f.GPUs, func(a, b GPU) int { return cmp.Compare(a.Index, b.Index) })
}

func (f *Facts) withMemory(device nvidiaDevice) GPU {
	g := device.GPU
	if mib, known := quantity(device.memory); known {
		g.MemoryGB = gpu.MemoryGB(mib)
	} else if device.memory == "[N/A]" {
		g.MemoryGB, g.UnifiedMemory = gpu.MemoryGB(float64(f.MemoryMiB)), true
	} else {
		f.lacks("gpu-memory", fmt.Sprintf("GPU %d fits no request for memory, because nvidia-smi gives %s", g.Index, device.memory))
	}
	return g
}

// nvidiaSMI checks NVIDIA's GPUs.
type nvidiaSMI struct{}

func (nvidiaSMI) program() string { return "nvidia-smi" }

func (nvidiaSMI) probes(known []GPU) []probe {
	probes := []probe{listNVIDIA(""), listRemaps(""), {"xid", "kernel_log " + quote(xidPattern.String())}}
	if slices.ContainsFunc(known, func(g GPU) bool { return g.MIG }) {
		probes = append(probes, listMIG)
	}
	return probes
}

func (nvidiaSMI) probesOf(g GPU, suffix string) []probe {
	device := cmp.Or(g.Parent, g.ID)
	if g.Unidentified || g.MIG && g.Parent == "" {
		device = strconv.Itoa(g.Index)
	}
	return []probe{listNVIDIA(suffix, device), listRemaps(suffix, device)}
}

func (nvidiaSMI) read(heard map[string]answer, suffix string) toolReport {
	seen, said := toolReport{damage: map[int][]Fault{}}, heard["nvidia-smi"+suffix]
	for _, device := range nvidiaDevices(said.lines) {
		if cut := device.migSlices(heard["mig"].lines); len(cut) > 0 {
			seen.gpus = append(seen.gpus, cut...)
		} else {
			seen.gpus = append(seen.gpus, device.GPU)
		}
		if count := number(device.eccErrors); count > 0 {
			seen.damage[device.Index] = append(seen.damage[device.Index], eccFault(count))
		}
		failed := func(line string) bool { return line == device.ID+", 1" || line == device.ID+", Yes" }
		if slices.ContainsFunc(heard["remap"+suffix].lines, failed) {
			seen.damage[device.Index] = append(seen.damage[device.Index], Fault{Kind: FaultRemap, Detail: "row remapping failed, so it should be replaced"})
		}
	}
	for _, line := range said.lines {
		if len(seen.gpus) > 0 && strings.HasPrefix(strings.ToUpper(line), "WARNING") {
			seen.warnings = append(seen.warnings, "nvidia-smi says: "+summary([]string{line}))
		}
	}
	return seen
}

func (nvidiaSMI) logged(heard map[string]answer, g GPU) []Fault {
	for _, line := range slices.Backward(heard["xid"].lines) {
		if match := xidPattern.FindStringSubmatch(line); match != nil && g.Bus != "" && busIn(match[1]) == g.Bus {
			return []Fault{{Kind: FaultXid, Detail: "Xid " + match[2] + " in the kernel's log", Evidence: summary([]string{line})}}
		}
	}
	return nil
}
