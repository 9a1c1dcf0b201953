package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/spec/internal/document"
)

const (
	maxCount = 1_000_000
	maxGB    = 1 << 30
)

var (
	sizeUnit  = regexp.MustCompile(`(?i)\s*([kmgt])i?b?$`)
	unitsInGB = map[string]float64{"k": 1.0 / (1 << 20), "m": 1.0 / (1 << 10), "g": 1, "t": 1 << 10}
)

var size = form[Size]{
	read: func(v value) Size {
		text, ok := v.text("a size")
		if !ok {
			return 0
		}
		factor := 1.0
		if m := sizeUnit.FindStringSubmatch(text); m != nil {
			text, factor = strings.TrimSuffix(text, m[0]), unitsInGB[strings.ToLower(m[1])]
		}
		n, ok := quantity.Number(text)
		if !ok || n < 0 || n*factor > maxGB {
			v.invalid("a size", "write it like 512MB, 24GB or 1.5TB; a bare number is GB, and a range is 24GB..80GB")
			return 0
		}
		return Size(n * factor)
	},
	write:  func(s Size) *document.Node { return writeText(s.String()) },
	schema: ofType("string", "number"),
}

func rangeOf[T int | Size](name string, bound form[T]) object[Range[T]] {
	return object[Range[T]]{
		name: name,
		keys: func(r *Range[T]) []key {
			return []key{
				field("min", &r.Min, optional(bound), "The least, inclusive."),
				field("max", &r.Max, optional(bound), "The most, inclusive."),
			}
		},
		short:   func(v value, r *Range[T]) { *r = splitRange(v, bound) },
		shorten: Range[T].String,
		check: func(v value, r *Range[T]) {
			if r.IsZero() && v.lacks("min") && v.lacks("max") {
				v.fail("the range has no bound", "write it like 2, 2..8, 2.. or ..8, or leave the key out")
			}
			checkOrder(v, *r)
		},
	}
}

var dashedRange = regexp.MustCompile(`^(\d[\w.]*) ?- ?(\d[\w.]*)$`)

// splitRange reads N, a..b, a.. or ..b.
func splitRange[T int | Size](v value, bound form[T]) (r Range[T]) {
	text := strings.TrimSpace(v.Text)
	low, high, isRange := strings.Cut(text, "..")
	_, isNumber := quantity.Number(text)
	switch {
	case dashedRange.MatchString(text) && !isNumber:
		v.invalid("a range", "write "+quote(dashedRange.ReplaceAllString(text, "$1..$2")))
	case strings.HasPrefix(high, "."):
		v.invalid("a range", "put exactly two dots between the bounds")
	case !isRange:
		return exactly(bound.read(v))
	default:
		if low != "" {
			r.Min = new(bound.read(v.part(low)))
		}
		if high != "" {
			r.Max = new(bound.read(v.part(high)))
		}
	}
	return r
}

func checkOrder[T int | Size](v value, r Range[T]) {
	if r.Min != nil && r.Max != nil && *r.Min > *r.Max {
		v.fail("the range "+r.String()+" runs backwards", "write "+Range[T]{Min: r.Max, Max: r.Min}.String())
	}
}

var (
	countRange = rangeOf("countRange", integer(0, maxCount)).form()
	sizeRange  = rangeOf("sizeRange", size).form()
)

var resources = object[Resources]{
	name: "resources",
	keys: func(r *Resources) []key {
		return []key{
			field("gpu", &r.GPU, optional(gpuForm), "GPUs on each node, such as 2, H100:8 or nvidia:24GB..:1..4."),
			field("cpu", &r.CPU, cpuForm, "Processors, such as 8, 4.. or arm:8."),
			field("memory", &r.Memory, sizeRange, "Memory, such as 64GB or 64GB.. for at least that."),
			field("shm_size", &r.ShmSize, size, "The size of a container's /dev/shm."),
			field("disk", &r.Disk, diskForm, "Disk, such as 200GB or 200GB.. for at least that."),
		}
	},
}.form()

// bounds lets min and max stand in a map for those of the range that it holds.
func bounds[T int | Size](r *Range[T], bound form[T]) []key {
	keys := rangeOf("", bound).keys(r)
	return []key{keys[0].spelling(), keys[1].spelling()}
}

var diskForm = object[Disk]{
	keys: func(d *Disk) []key {
		return append([]key{field("size", &d.Size, sizeRange, "The size of the disk.")}, bounds(&d.Size, size)...)
	},
	short:   func(v value, d *Disk) { d.Size = sizeRange.read(v) },
	shorten: func(d Disk) string { return d.Size.String() },
	check: func(v value, d *Disk) {
		v.exclude("size", "put it inside size", "min", "max")
		if v.has("min") || v.has("max") {
			checkOrder(v, d.Size)
		}
	},
}.form()

var arch = enum("an architecture",
	map[string]Arch{"x86-64": ArchX86, "amd64": ArchX86, "arm64": ArchARM, "aarch64": ArchARM}, ArchX86, ArchARM)

var cpuForm = object[CPU]{
	keys: func(c *CPU) []key {
		return append([]key{
			field("arch", &c.Arch, arch, "The architecture."),
			field("count", &c.Count, countRange, "The number of logical processors."),
		}, bounds(&c.Count, integer(0, maxCount))...)
	},
	short: func(v value, c *CPU) {
		readTokens(v, "arm:8", func(token value) string {
			if startsWithLetter(token.Text) {
				c.Arch = arch.read(token)
				return "architecture"
			}
			c.Count = countRange.read(token)
			return "count"
		})
	},
	shorten: CPU.String,
	check: func(v value, c *CPU) {
		v.exclude("count", "put it inside count", "min", "max")
		if v.has("min") || v.has("max") {
			checkOrder(v, c.Count)
		}
	},
}.form()

// readTokens reads the parts between colons, in any order. read says which kind a part was.
func readTokens(v value, example string, read func(token value) string) {
	var seen []string
	for token := range strings.SplitSeq(v.Text, ":") {
		if token = strings.TrimSpace(token); token == "" {
			v.fail(quote(v.Text)+" has an empty part", "write it like "+example)
			return
		}
		kind := read(v.part(token))
		if slices.Contains(seen, kind) {
			v.fail(quote(v.Text)+" gives the "+kind+" twice", "write it like "+example+", with a unit on each size")
			return
		}
		seen = append(seen, kind)
	}
}

func startsWithLetter(text string) bool { return strings.IndexFunc(text, unicode.IsLetter) == 0 }

var vendorWords = map[string]Vendor{
	"nvidia": VendorNVIDIA, "amd": VendorAMD, "google": VendorGoogle, "tpu": VendorGoogle,
	"intel": VendorIntel, "tenstorrent": VendorTenstorrent, "tt": VendorTenstorrent,
}

var (
	gpuNameShape = regexp.MustCompile(`^[A-Z][A-Z0-9._+-]{0,63}$`)
	// These would otherwise be names that no GPU has, or lose the size or count that they carry.
	sizeInName  = regexp.MustCompile(`(?i)[ _-](\d+) ?gi?b?($|[ _-])`)
	countInName = regexp.MustCompile(`(?i)^(\d+) ?x ?([a-z].*)$|^(.*\d|.* )x ?(\d+)$|^([a-z]+\d+[a-z]*) (\d{1,2})$`)
)

var gpuName = lineText.then(func(v value, text string) string {
	if m := sizeInName.FindStringSubmatch(text); m != nil {
		v.invalid("a GPU's name", "give the memory apart, as "+quote(gpu.Name(strings.Replace(text, m[0], " ", 1))+":"+m[1]+"GB"))
		return ""
	}
	if m := countInName.FindStringSubmatch(text); m != nil {
		v.invalid("a GPU's name", "give the count apart, as "+quote(strings.TrimSpace(m[2]+m[3]+m[5])+":"+m[1]+m[4]+m[6]))
		return ""
	}
	if strings.Contains(text, " ") {
		text = gpu.Name(text)
	}
	text = strings.ToUpper(text)
	for strings.HasPrefix(text, "TPU-") {
		text = text[len("TPU-"):]
	}
	if _, isVendor := vendorWords[keyword(text)]; isVendor || !gpuNameShape.MatchString(text) ||
		sizeInName.MatchString(text) || countInName.MatchString(text) {
		v.invalid("a GPU's name", "write it like H100, RTX4090 or MI300X")
	}
	return text
})

var (
	gpuNames = wordsOf(gpuName)
	vendor   = enum("a vendor", vendorWords, VendorNVIDIA, VendorAMD, VendorGoogle, VendorIntel, VendorTenstorrent)
)

var gpuForm = object[GPU]{
	keys: func(g *GPU) []key {
		return []key{
			field("vendor", &g.Vendor, vendor, "The maker."),
			field("name", &g.Name, gpuNames, "Models, any one of which will do."),
			field("count", &g.Count, countRange, "The number of GPUs. The default is 1 or more."),
			field("memory", &g.Memory, sizeRange, "The memory of each GPU."),
			field("total_memory", &g.TotalMemory, sizeRange, "The memory of all of the node's GPUs together."),
			field("compute_capability", &g.ComputeCapability, version("7.5"), "The least NVIDIA compute capability."),
		}
	},
	short: readShortGPU,
	shorten: func(g GPU) string {
		if !g.TotalMemory.IsZero() || g.ComputeCapability != 0 || g.Count.MinOr(0) > usualGPUs {
			return ""
		}
		if g.Count.String() == "1.." && (g.Name != nil || !g.Memory.IsZero()) {
			g.Count = Range[int]{}
		}
		return g.String()
	},
	check: func(_ value, g *GPU) {
		if g.Count.IsZero() {
			g.Count = atLeast(1)
		}
	},
}.form()

// usualGPUs is the most GPUs on one machine that passes without a question.
const usualGPUs = 16

func readShortGPU(v value, g *GPU) {
	readTokens(v, "H100:80GB:2", func(token value) string {
		switch maker, isVendor := vendorWords[token.word()]; {
		case isVendor:
			g.Vendor = maker
			return "vendor"
		case startsWithLetter(token.Text) || countInName.MatchString(token.Text):
			g.Name = gpuNames.read(token)
			return "name"
		case strings.ContainsFunc(token.Text, unicode.IsLetter):
			g.Memory = sizeRange.read(token)
			return "memory"
		}
		g.Count = countRange.read(token)
		return "count"
	})
	dense := g.Vendor == VendorTenstorrent || len(g.Name) > 0 && strings.HasPrefix(g.Name[0], "TT-")
	if count := g.Count.MinOr(0); count > usualGPUs && g.Memory.IsZero() && !dense {
		v.warn(fmt.Sprintf("%s asks for %d GPUs on one machine", quote(v.Text), count),
			fmt.Sprintf("write %[1]dGB if that is their memory, or count: %[1]d if you mean it", count))
	}
}

var longMinor = regexp.MustCompile(`\.\d\d`)

// version reads major.minor as a number. That would take 12.10 for 12.1, so it is refused.
func version(example string) form[float64] {
	fix := "write a major and a one-digit minor version, such as " + example
	return number(1, 99, fix).then(func(v value, f float64) float64 {
		if longMinor.MatchString(v.Text) || longMinor.MatchString(formatNumber(f)) {
			v.invalid("a version", fix)
		}
		return f
	})
}
