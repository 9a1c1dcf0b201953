package vastai

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/berth-run/berth/internal/gpu"
)

// gpuNames are Vast.ai's spellings of the GPUs that are asked for most, and of those that cannot be guessed.
var gpuNames = []string{
	"A10", "A40", "A100 PCIE", "A100 SXM4", "A800 PCIE", "B200", "H100 NVL", "H100 PCIE", "H100 SXM", "H200", "H200 NVL", "L4", "L40", "L40S",
	"RTX 2060S", "RTX 2070S", "RTX 3090", "RTX 4070S", "RTX 4070S Ti", "RTX 4080S", "RTX 4090", "RTX 5090", "RTX 6000Ada",
	"RTX A2000", "RTX A4000", "RTX A4500", "RTX A5000", "RTX A6000", "RTX PRO 6000 S", "RTX PRO 6000 WS",
	"Q RTX 4000", "Q RTX 5000", "Q RTX 6000", "Q RTX 8000", "Tesla P4", "Tesla P40", "Tesla P100", "Tesla T4", "Tesla V100",
}

var spellingsByName = sync.OnceValue(func() map[string][]string {
	byName := map[string][]string{}
	for _, spelling := range gpuNames {
		name := strings.ToUpper(gpu.Name(spelling))
		byName[name] = append(byName[name], spelling)
	}
	return byName
})

func knownSpellings(name string) []string { return spellingsByName()[strings.ToUpper(name)] }

// KnowsNames reports whether Vast.ai's spelling of each of those GPUs is known, and not guessed.
func KnowsNames(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return len(knownSpellings(name)) == 0 })
}

var (
	series  = regexp.MustCompile(`^(RTX|GTX)`)
	spacing = strings.NewReplacer("PRO", "PRO ", "TI", " Ti", "SUPER", "S", "ADA", "Ada")
)

// spellings follows the pattern of "RTX 3080 Ti" and "B300" for a GPU that is not in the list.
func spellings(names []string) []string {
	var spelt []string
	for _, name := range names {
		known := knownSpellings(name)
		if len(known) == 0 {
			known = []string{spacing.Replace(series.ReplaceAllString(strings.ToUpper(name), "$1 "))}
		}
		spelt = append(spelt, known...)
	}
	return spelt
}
