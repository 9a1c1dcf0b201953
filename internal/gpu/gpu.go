// Package gpu turns what drivers and clouds say about a GPU into the names and sizes that people write.
package gpu

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

var (
	parenthesised = regexp.MustCompile(`\([^)]*\)`)
	migProfile    = regexp.MustCompile(`(?i)\bMIG[ -](\d+g\.\d+gb\S*)`)
	// vGPUProfile ends the name of a virtual GPU, as in A10-24Q.
	vGPUProfile = regexp.MustCompile(`(?i)(\w)(-\d)?-\d+[ABCQ]\s*$`)
	// noise is a vendor, brand, form factor or memory size.
	noise = regexp.MustCompile(`(?i)^(nvidia|grid|amd|tesla|geforce|quadro|instinct|radeon|` +
		`sxm\d*|pcie|oam|hbm\d*e?|nvlink|fhhl|dgxs|ac|o|vf|\d+gi?b?|gi?b|` +
		`generation|blackwell|server|workstation|edition|ws|s|max|q|maxq)$`)
	spacedSize   = regexp.MustCompile(`(?i)\b(\d+) (gi?b)\b`)
	ampereRTX    = regexp.MustCompile(`^RTX(A\d+)$`)
	suffixCasing = strings.NewReplacer("TITAN", "TITAN", "TI", "Ti", "ADA", "Ada") // the first pair shields TITAN
	shortSuper   = regexp.MustCompile(`^(RTX\d{4})S(Ti)?$`)
)

// Name shortens a GPU's name: "NVIDIA H100 80GB HBM3" is H100. Compare names with strings.EqualFold.
func Name(raw string) string {
	slice := ""
	if m := migProfile.FindStringSubmatch(raw); m != nil {
		slice, raw = "-MIG-"+strings.ToLower(m[1]), strings.Replace(raw, m[0], "", 1)
	}
	raw = vGPUProfile.ReplaceAllString(raw, "$1")
	text := spacedSize.ReplaceAllString(parenthesised.ReplaceAllString(raw, " "), "$1$2")
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t-_", r) })
	name := strings.ToUpper(strings.Join(slices.DeleteFunc(words, noise.MatchString), ""))
	if name == "" {
		return strings.TrimSpace(raw) + slice
	}
	name = ampereRTX.ReplaceAllString(suffixCasing.Replace(name), "$1")
	return shortSuper.ReplaceAllString(name, "${1}${2}SUPER") + slice
}

// Vendor is "nvidia", "amd" or "intel", judged from a raw or short name. Unfamiliar names are NVIDIA's.
func Vendor(name string) string {
	name = strings.ToUpper(name)
	switch {
	case amdName.MatchString(name):
		return "amd"
	case strings.Contains(name, "GAUDI"), strings.Contains(name, "HABANA"), strings.Contains(name, "INTEL"):
		return "intel"
	}
	return "nvidia"
}

var amdName = regexp.MustCompile(`AMD|RADEON|INSTINCT|^MI\d|^RX ?\d`)

// soldSizes are the memory sizes, in GB, that GPUs are sold with.
var soldSizes = []float64{2, 4, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 64, 80, 94, 96, 128, 141, 144, 180, 192, 256, 288}

// MemoryGB is the size that a GPU reporting mib MiB is sold as. Drivers leave out what ECC and firmware
// take, so 81559 MiB has to satisfy a request for 80 GB.
func MemoryGB(mib float64) float64 {
	gb := mib / 1024
	for _, size := range soldSizes {
		if gb <= size*1.01 && gb >= size*0.93 {
			return size
		}
	}
	return math.Round(gb)
}
