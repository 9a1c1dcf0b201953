package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestName(t *testing.T) {
	for want, raws := range map[string][]string{
		"H100":                   {"NVIDIA H100 80GB HBM3", "H100 SXM", "H100 PCIE", "H100 (80 GB SXM5)", "h100"},
		"H100NVL":                {"NVIDIA H100 NVL"},
		"A100":                   {"NVIDIA A100-SXM4-80GB", "A100 PCIE", "A100 40 GB", "GRID A100-7-40C"},
		"V100":                   {"Tesla V100-SXM2-16GB"},
		"T4":                     {"Tesla T4", "GRID T4-16Q"},
		"A10":                    {"NVIDIA A10-24Q"},
		"A10G":                   {"NVIDIA A10G"},
		"L40S":                   {"NVIDIA L40S"},
		"RTX4090":                {"NVIDIA GeForce RTX 4090", "RTX 4090"},
		"RTX4070TiSUPER":         {"NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070S Ti"},
		"A6000":                  {"NVIDIA RTX A6000"},
		"RTX6000Ada":             {"RTX 6000 Ada Generation", "RTX 6000Ada"},
		"RTXPRO6000":             {"NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX PRO Server 6000", "RTX PRO 6000 WS"},
		"RTXPRO6000-MIG-1g.24gb": {"NVIDIA RTX PRO 6000 Blackwell Server Edition MIG 1g.24gb"},
		"TITANRTX":               {"NVIDIA TITAN RTX"},
		"GH200":                  {"NVIDIA GH200 120GB", "NVIDIA GH200 144G HBM3e"},
		"B300":                   {"NVIDIA B300 SXM6 AC"},
		"MI300X":                 {"AMD Instinct MI300X OAM", "MI300X-O"},
		"":                       {" "},
	} {
		for _, raw := range raws {
			assert.Equal(t, want, Name(raw), raw)
		}
		assert.Equal(t, want, Name(want), "a short name stays as it is")
	}
}

func TestVendor(t *testing.T) {
	for name, want := range map[string]string{"MI300X": "amd", "RX 7900 XTX": "amd", "Gaudi2": "intel", "H100": "nvidia"} {
		assert.Equal(t, want, Vendor(name), name)
	}
}

func TestMemoryGB(t *testing.T) {
	for mib, want := range map[float64]float64{
		81559: 80, 22888: 24, 24564: 24, 45776: 48, 15360: 16, 95830: 94, 97871: 96, 143771: 141, 196592: 192, 28672: 28, 0: 0,
	} {
		assert.Equal(t, want, MemoryGB(mib), "%v MiB", mib)
	}
}

func TestCompareVersions(t *testing.T) {
	assert.Negative(t, CompareVersions("12.8", "12.10"))
	assert.Negative(t, CompareVersions("12.9", "13"))
	assert.Zero(t, CompareVersions("12", "12.0"))
}

func TestComputeCapability(t *testing.T) {
	for name, want := range map[string]float64{
		"T4": 7.5, "A100": 8, "A10G": 8.6, "A6000": 8.6, "RTX4000": 7.5, "RTX4000Ada": 8.9, "RTX4090": 8.9, "H100NVL": 9, "MI300X": 0,
	} {
		assert.Equal(t, want, ComputeCapability(name), name)
	}
}
