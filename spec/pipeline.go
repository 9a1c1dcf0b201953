package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/spec/internal/document"
)

// MaxPipeline is the most runs that one file may hold.
const MaxPipeline = 100

// ParseAll is Parse for a file that may be a pipeline: several runs, as YAML documents or as a JSON list. It returns one
// configuration at least, and each run after those of the file that it depends on. The overrides apply to every one.
func ParseAll(file string, data []byte, overrides ...Override) ([]Config, []Problem, error) {
	return Profile{}.ParseAll(file, data, overrides...)
}

// ParseAll is the package's ParseAll, with the profile's values for the keys that a run leaves unset.
func (p Profile) ParseAll(file string, data []byte, overrides ...Override) ([]Config, []Problem, error) {
	r := newReader()
	r.warnings = append(r.warnings, p.warnings...)
	nodes, err := document.ReadAll(file, data)
	if err != nil {
		r.unreadable(file, err)
	} else if len(nodes) > MaxPipeline {
		value{nodes[MaxPipeline], r, ""}.fail("a pipeline has at most "+strconv.Itoa(MaxPipeline)+" runs", "use a sweep for runs that differ only in their parameters")
		nodes = nil
	}
	var stages []*stage
	for _, n := range nodes {
		if root, ok := r.root(n); ok {
			r.misspelt, r.withReferences = map[string]bool{}, nil
			stages = append(stages, &stage{at: root, config: readConfig(root, p, overrides)})
		}
	}
	if len(stages) > 1 && r.failures == 0 {
		stages = orderStages(stages)
	}
	warnings, err := r.result()
	if err != nil {
		return nil, warnings, err
	}
	configs := make([]Config, len(stages))
	for i, s := range stages {
		configs[i] = s.config
	}
	return configs, warnings, nil
}

// stage is one run of a pipeline.
type stage struct {
	at     value
	config Config
}

// orderStages puts each stage after those that it depends on, and otherwise keeps the file's order.
func orderStages(stages []*stage) (ordered []*stage) {
	byName := map[string]*stage{}
	for _, s := range stages {
		switch name := s.config.Name(); {
		case s.config.Run == nil:
			s.at.get("type").fail("a file of several documents is a pipeline, which holds only runs", "put the "+string(s.config.Type())+" in a file of its own")
			return nil
		case byName[name] != nil:
			s.at.get("name").fail("two runs are named "+name, "give each its own name")
			return nil
		case name != "":
			byName[name] = s
		}
	}
	var visit func(s *stage, trail []string) bool
	visit = func(s *stage, trail []string) bool {
		if slices.Contains(ordered, s) {
			return true
		}
		trail = append(trail, s.config.Name())
		for i, d := range s.config.Run.Dependencies() {
			key := "depends_on"
			if i >= len(s.config.Run.DependsOn) {
				key = "inputs"
			}
			if sweep, _, ok := strings.Cut(d.Run, "_"); ok && byName[sweep] != nil && byName[sweep].config.Run.Sweep != nil {
				s.at.get(key).key().fail(d.Run+" is a point of this file's sweep "+sweep+", and is no run until it starts", "name the sweep instead")
				return false
			}
			if from := slices.Index(trail, d.Run); from >= 0 {
				s.at.get(key).key().fail("the runs wait for each other in a cycle: "+strings.Join(append(trail[from:], d.Run), " → "), "remove one of these dependencies")
				return false
			}
			if next := byName[d.Run]; next != nil && !visit(next, trail) {
				return false
			}
		}
		ordered = append(ordered, s)
		return true
	}
	for _, s := range stages {
		if !visit(s, nil) {
			return nil
		}
	}
	return ordered
}
