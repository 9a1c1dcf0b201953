package pack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// partsShown is how many of the largest parts a refusal names.
const partsShown = 5

// CheckSize refuses a tree whose files come to more than limit bytes, and names its largest parts.
func (t *Tree) CheckSize(limit int64) error {
	if t.Size <= limit {
		return nil
	}
	message := fmt.Sprintf("it is %s, and the limit is %s", FormatSize(t.Size), FormatSize(limit))
	if !t.entries[0].mode.IsDir() {
		return fmt.Errorf("%s; download it in the job or mount it with `volumes`", message)
	}
	sizes := t.largestParts()
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	var list strings.Builder
	for _, name := range names[:min(len(names), partsShown)] {
		fmt.Fprintf(&list, "  %9s  %s\n", FormatSize(sizes[name]), name)
	}
	return fmt.Errorf("%s. The largest parts:\n%sName them in .berthignore, and download data in the job or mount it with `volumes`",
		message, &list)
}

// largestParts sums sizes by top-level name, except that a file which is a tenth of the whole stands by itself.
func (t *Tree) largestParts() map[string]int64 {
	sizes := map[string]int64{}
	for _, e := range t.entries {
		name := e.name
		if folder, _, nested := strings.Cut(name, "/"); nested && e.size < t.Size/10 {
			name = folder + "/"
		}
		if e.size > 0 {
			sizes[name] += e.size
		}
	}
	return sizes
}

// FormatSize writes a number of bytes as configurations do, with a factor of 1024.
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, next := range []string{"KB", "MB", "GB", "TB"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, next
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + unit
}
