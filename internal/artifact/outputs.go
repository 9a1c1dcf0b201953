package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// maxLinkSteps is how many links in a row may lead to an output.
const maxLinkSteps = 8

// SaveOutputs keeps the files at and under some paths of an ended job, in place of those of earlier attempts.
// After ErrLimit or host.ErrUnreadable, the files that had come whole are kept. nodes is the size of the job's gang.
func (s *Store) SaveOutputs(ctx context.Context, from Source, paths []string, nodes int) (Saved, error) {
	paths = outermost(paths)
	found, err := from.Folder.Find(ctx, paths...)
	if err != nil {
		return Saved{}, err
	}
	var present, warnings []string
	for i, name := range paths {
		if found[i] == host.Present {
			present = append(present, name)
		} else {
			warnings = append(warnings, missing("output", name, found[i]))
		}
	}
	v, err := s.begin(ctx, from, store.Outputs, from.Job.Attempt)
	if err != nil {
		return Saved{}, err
	}
	defer v.end()
	o := &outputs{save: v, nodes: nodes, links: map[string]string{}}
	partial := from.Folder.Read(ctx, present, o.visit)
	if partial == nil {
		partial = o.resolveLinks()
	}
	if partial != nil && !errors.Is(partial, ErrLimit) && !errors.Is(partial, host.ErrUnreadable) {
		return Saved{}, partial
	}
	if v.Files > 0 {
		// An earlier try may have got this far, and have been cut off before it could tell of it.
		if err := v.commit(); err != nil && !errors.Is(err, store.ErrSuperseded) {
			return Saved{}, err
		}
	}
	warnings = o.unresolved.warn(warnings, "output", "a link is kept only if it leads to a file that is an output too")
	warnings = o.shadowed.warn(warnings, "output", "another rank's outputs have that folder")
	return v.saved(warnings), partial
}

// outermost cleans paths, and drops those that lie in another.
func outermost(paths []string) []string {
	var clean []string
	for _, name := range paths {
		clean = append(clean, path.Clean(name))
	}
	return slices.DeleteFunc(slices.Clone(clean), func(name string) bool {
		return slices.ContainsFunc(clean, func(other string) bool { return other != name && within(name, other) })
	})
}

// outputs is a save that holds regular files alone, so that nothing which unpacks it meets a link.
type outputs struct {
	*save
	nodes int
	// links has the target of each, from the working folder.
	links                map[string]string
	unresolved, shadowed leftOut
}

func (o *outputs) visit(file host.File, content io.Reader) error {
	o.progress(0)
	switch {
	case file.Mode.IsDir():
	case o.isShadowed(file.Path):
		o.shadowed.add(file.Path)
	case file.Mode.IsRegular() && o.links[file.SameAs] == "":
		file.Mode = file.Mode&0o111 | 0o644
		return o.addFile(file, content)
	case file.Mode&fs.ModeSymlink != 0 && !path.IsAbs(file.Target) && len(o.links) < maxEntries:
		o.links[file.Path] = path.Join(path.Dir(file.Path), file.Target)
	case file.Mode&fs.ModeSymlink != 0, file.SameAs != "":
		o.unresolved.add(file.Path)
	}
	return nil
}

func (o *outputs) isShadowed(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	number, ok := strings.CutPrefix(top, "rank-")
	if !ok || o.Job.Rank != 0 {
		return false
	}
	rank, _ := strconv.Atoi(number)
	return rank > 0 && rank < o.nodes && top == rankFolder(rank)
}

// resolveLinks keeps a link to another output as a second name for its content.
func (o *outputs) resolveLinks() error {
	for name, target := range o.links {
		for steps := 1; o.links[target] != "" && steps < maxLinkSteps; steps++ {
			target = o.links[target]
		}
		e, ok := o.find(target)
		if !ok {
			o.unresolved.add(name)
			continue
		}
		e.Path = name
		if err := o.add(e); err != nil {
			return err
		}
	}
	return nil
}

// leftOut counts the names that were not kept for one reason.
type leftOut struct {
	first string
	count int
}

func (l *leftOut) add(name string) {
	if l.count++; l.first == "" || name < l.first {
		l.first = name
	}
}

func (l leftOut) warn(warnings []string, noun, why string) []string {
	switch l.count {
	case 0:
		return warnings
	case 1:
		return append(warnings, fmt.Sprintf("The %s %.200q was not kept: %s", noun, l.first, why))
	}
	return append(warnings, fmt.Sprintf("The %s %.200q and %d more were not kept: %s", noun, l.first, l.count-1, why))
}
