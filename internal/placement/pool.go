package placement

import (
	"slices"
	"strings"

	"github.com/berth-run/berth/spec"
)

// Two projects may each have a fleet of one name. So a pool's broker knows every fleet as PROJECT/NAME, and each shape has its project.
// Outside that broker, a project's own fleets have plain names.

// SplitFleet takes a fleet's name apart. The project is empty for a plain name.
func SplitFleet(name string) (project, plain string) {
	if project, plain, found := strings.Cut(name, "/"); found {
		return project, plain
	}
	return "", name
}

// QualifyFleet is the name by which a pool knows a fleet that a project has named.
func QualifyFleet(project, name string) string {
	if name == "" || strings.Contains(name, "/") {
		return name
	}
	return project + "/" + name
}

// InPool is a project's shape as a pool's broker knows it.
func (s *Shape) InPool(project string) *Shape {
	pooled := s.withFleets(func(name string) string { return QualifyFleet(project, name) })
	pooled.Project = project
	return pooled
}

// InProject is the shape with plain names for a project's own fleets. It undoes InPool.
func (s *Shape) InProject(project string) *Shape {
	plain := s.withFleets(func(name string) string { return strings.TrimPrefix(name, project+"/") })
	plain.Project = ""
	return plain
}

func (s *Shape) withFleets(rename func(string) string) *Shape {
	renamed := *s
	renamed.Fleets, renamed.Instances, renamed.Exclude = slices.Clone(s.Fleets), slices.Clone(s.Instances), slices.Clone(s.Exclude)
	for i, name := range renamed.Fleets {
		renamed.Fleets[i] = rename(name)
	}
	slices.Sort(renamed.Fleets)
	renamed.Fleets = slices.Compact(renamed.Fleets)
	for _, selectors := range [][]spec.InstanceSelector{renamed.Instances, renamed.Exclude} {
		for i := range selectors {
			selectors[i].Fleet = rename(selectors[i].Fleet)
		}
	}
	return &renamed
}

// InPool is a project's fleet as a pool's broker knows it.
func (f Fleet) InPool(project string) Fleet {
	return f.with(QualifyFleet(project, f.Name), func(s *Shape) *Shape { return s.InPool(project) })
}

// FleetsOf picks a project's own among a broker's fleets, and gives them their plain names.
func FleetsOf(project string, fleets []Fleet) (own []Fleet) {
	for _, f := range fleets {
		if owner, plain := SplitFleet(f.Name); owner == "" || owner == project {
			own = append(own, f.with(plain, func(s *Shape) *Shape { return s.InProject(project) }))
		}
	}
	return own
}

func (f Fleet) with(name string, change func(*Shape) *Shape) Fleet {
	if f.Name = name; f.Cloud != nil && f.Cloud.Shape != nil {
		cloud := *f.Cloud
		cloud.Shape = change(cloud.Shape)
		f.Cloud = &cloud
	}
	return f
}

// InPool is a quote for one of a project's fleets as a pool's broker knows it.
func (q Quote) InPool(project string) Quote {
	q.Fleet, q.Host.Fleet = QualifyFleet(project, q.Fleet), QualifyFleet(project, q.Host.Fleet)
	return q
}
