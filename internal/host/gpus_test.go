package host

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// answered makes a round's answers from each probe's output.
func answered(outputs map[string]string) map[string]answer {
	answers := map[string]answer{}
	for name, text := range outputs {
		answers[name] = answer{lines: strings.Split(text, "\n")}
	}
	return answers
}

func idsOf(gpus []GPU) string {
	var ids []string
	for _, g := range gpus {
		ids = append(ids, g.ID)
	}
	return strings.Join(ids, " ")
}

func TestNVIDIAOddities(t *testing.T) {
	facts := Facts{MemoryMiB: 128 << 10}
	facts.readNVIDIA(answered(map[string]string{
		"nvidia-smi": "WARNING: infoROM is corrupted\n0, GPU-a, 0000000F:01:00.0, NVIDIA GB10, [N/A], [N/A]\n" +
			"1, GPU-b, 00000000:3B:00.0, NVIDIA A100-SXM4-80GB, [Insufficient Permissions], 0\n2, GPU-c, [N/A], Tesla T4, [Not Supported], 0\n" +
			"3, GPU-d, 00000000:5E:00.0, NVIDIA A100-SXM4-80GB, 81920, 0\n4, GPU-e, 00000000:86:00.0, Tesla T4, [GPU is lost], [GPU is lost]",
		"capability": "0, 12.1\n1, 8.0\n2, [N/A]",
		"mig-mode":   "0, [N/A]\n1, Enabled\n2, [N/A]\n3, Enabled",
		"mig": "GPU 0: NVIDIA GB10 (UUID: GPU-a)\nGPU 1: NVIDIA A100-SXM4-80GB (UUID: GPU-b)\n" +
			"  MIG 1g.10gb     Device  0: (UUID: MIG-x)\n  MIG 3g.40gb     Device  1: (UUID: MIG-y)\nGPU 2: Tesla T4 (UUID: GPU-c)",
	}))
	require.Equal(t, []GPU{{Vendor: NVIDIA, ID: "GPU-a", Bus: "000f:01:00.0", Name: "GB10", MemoryGB: 128, ComputeCapability: "12.1", UnifiedMemory: true}}, facts.GPUs)
	require.Equal(t, []GPU{
		{Vendor: NVIDIA, Index: 1, ID: "MIG-x", Parent: "GPU-b", Bus: "0000:3b:00.0", Name: "A100-MIG-1g.10gb", MemoryGB: 10, ComputeCapability: "8.0", MIG: true},
		{Vendor: NVIDIA, Index: 1, ID: "MIG-y", Parent: "GPU-b", Bus: "0000:3b:00.0", Name: "A100-MIG-3g.40gb", MemoryGB: 40, ComputeCapability: "8.0", MIG: true},
		{Vendor: NVIDIA, Index: 2, ID: "GPU-c", Name: "T4"},
	}, facts.UnusedGPUs)
	require.Equal(t, []string{"gpu-memory", "mig-slices"}, []string{facts.Missing[0].Name, facts.Missing[1].Name})
}

func TestEverySpellingOfAPCIAddress(t *testing.T) {
	for _, text := range []string{
		"00000000:C2:00.0", "PCI:0000:c2:00", "Unable to determine the device handle for GPU0000:C2:00.0: Unknown Error",
		"Unable to determine the device handle for GPU6: 0000:C2:00.0: Unknown Error",
	} {
		require.Equal(t, "0000:c2:00.0", busIn(text), text)
	}
	require.Empty(t, busIn("Unable to determine the device handle for GPU1: Unknown Error"))
}

func TestAMDSizesInEveryForm(t *testing.T) {
	for size, want := range map[string]float64{`{"value":196592,"unit":"MB"}`: 192, `196592`: 192, `"196592 MB"`: 192, `"N/A"`: 0} {
		list := `[{"gpu":1,"asic":{"market_name":"AMD Instinct MI300X"},"vram":{"size":` + size + `},"bus":{"bdf":"0000:1B:00.0"}}]`
		for _, output := range []string{list, "[WARNING] not in the render group\n{\"gpu_data\":\n" + list + "}"} {
			var facts Facts
			facts.readAMD(answered(map[string]string{"amd-smi": output, "amd-nodes": "/dev/dri/by-path/pci-0000:1b:00.0-render /dev/dri/renderD129"}))
			require.Equal(t, []GPU{
				{Vendor: AMD, Index: 1, ID: "0000:1B:00.0", Bus: "0000:1b:00.0", Name: "MI300X", MemoryGB: want, RenderNode: "/dev/dri/renderD129"},
			}, facts.GPUs)
		}
	}
}

func TestAMDJobsAreGivenROCrsNumbersAndNotAMDSMIs(t *testing.T) {
	var facts Facts
	facts.readAMD(answered(map[string]string{
		"amd-smi": `[{"gpu":0,"bus":{"bdf":"0000:05:00.0"}},{"gpu":1,"bus":{"bdf":"0000:85:00.0"}}]`,
		"amd-nodes": "/dev/dri/by-path/pci-0000:05:00.0-render /dev/dri/renderD136\n/dev/dri/by-path/pci-0000:85:00.0-render /dev/dri/renderD128\n" +
			"node 10 /dev/dri/renderD136 18446744073709551614\nnode 9 /dev/dri/renderD128 0",
	}))
	visible := func(j Job) string { return j.variables()["ROCR_VISIBLE_DEVICES"] }
	require.Equal(t, "1", visible(Job{GPUs: facts.GPUs[:1]}))
	require.Equal(t, "GPU-fffffffffffffffe,0", visible(Job{GPUs: facts.GPUs, GPUsByID: true}))
}

func TestAHostKeepsTheGPUsThatItHad(t *testing.T) {
	// Each GPU is written as its ID, its slot and its size: "a1L" is the large GPU a in slot 1.
	gpus := func(text string) (all []GPU) {
		for index, word := range strings.Fields(text) {
			all = append(all, GPU{Index: index, ID: word[:1], Bus: word[1:2], Name: word[2:], MemoryGB: map[string]float64{"S": 4, "L": 80, "X": 141}[word[2:]]})
		}
		return all
	}
	for name, c := range map[string]struct{ had, shows, offered, unused string }{
		"a new host offers its largest model":  {"", "d0S a1L b2L", "a b", "d"},
		"one that is lost keeps its place":     {"a0L b1L c2L", "a0L c2L", "a b c", ""},
		"all that are lost keep theirs":        {"a0L b1L", "", "a b", ""},
		"a card is replaced in its slot":       {"a0L b1L", "a0L n1L", "a n", ""},
		"cards that change slots keep blocks":  {"a0L b1L", "b0L a1L", "a b", ""},
		"more of the same are taken":           {"a0L", "a0L b1L", "a b", ""},
		"all are changed for larger ones":      {"a0L", "x0X", "x", ""},
		"a display card does not stand in":     {"a1L", "d0S", "a", "d"},
		"a mixed host stays as it joined":      {"d0S a1L", "d0S a1L", "d a", ""},
		"a larger card does not oust the rest": {"a0L", "a0L x1X", "a", "x"},
	} {
		var facts Facts
		facts.offer(gpus(c.shows))
		facts = facts.Keeping(Facts{GPUs: gpus(c.had)})
		require.Equal(t, []string{c.offered, c.unused}, []string{idsOf(facts.GPUs), idsOf(facts.UnusedGPUs)}, name)
	}
}
