package gpu

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// CompareVersions orders CUDA versions such as "12.8" and "12.10". A missing part counts as zero.
func CompareVersions(a, b string) int {
	aMajor, aMinor := splitVersion(a)
	bMajor, bMinor := splitVersion(b)
	return cmp.Or(cmp.Compare(aMajor, bMajor), cmp.Compare(aMinor, bMinor))
}

func splitVersion(version string) (major, minor int) {
	parts := strings.Split(version+".", ".")
	major, _ = strconv.Atoi(parts[0])
	minor, _ = strconv.Atoi(parts[1])
	return major, minor
}

var generations = []struct {
	capability float64
	names      *regexp.Regexp
}{
	{6.0, regexp.MustCompile(`^P100`)},
	{7.0, regexp.MustCompile(`^V100`)},
	{7.5, regexp.MustCompile(`^(T4G?|RTX20[678]0.*|RTX[4568]000|TITANRTX)$`)},
	{8.0, regexp.MustCompile(`^(A100|A800|A30)$`)},
	{8.6, regexp.MustCompile(`^(A10G?|A16|A40|A[2456][05]00|RTX30[5-9]0.*)$`)},
	{8.9, regexp.MustCompile(`^(L4|L40S?|RTX40[5-9]0.*|RTX.*ADA)$`)},
	{9.0, regexp.MustCompile(`^(H[128]00|GH200)`)},
	{10.0, regexp.MustCompile(`^G?B[12]00`)},
	{10.3, regexp.MustCompile(`^G?B300`)},
	{12.0, regexp.MustCompile(`^(RTX50[5-9]0|RTXPRO)`)},
}

// ComputeCapability is that of the NVIDIA GPU with this short name, or zero if it is unfamiliar.
func ComputeCapability(name string) float64 {
	name = strings.ToUpper(name)
	for _, generation := range generations {
		if generation.names.MatchString(name) {
			return generation.capability
		}
	}
	return 0
}
