package spec

import "slices"

// Dependency is another run that must end in a certain way before this one joins the queue.
type Dependency struct {
	// Run is a name, which means the newest run of that name at submission, or an ID.
	Run  string    `json:"run"`
	When Condition `json:"when,omitempty"`
}

// Condition is the way in which a dependency must end.
type Condition string

// The values of when. Unset means WhenDone.
const (
	WhenDone Condition = "done"
	// WhenFailed is any end other than success or a person's stop.
	WhenFailed Condition = "failed"
	// WhenFinished is any end.
	WhenFinished Condition = "finished"
)

// Dependencies returns those of depends_on, and then one for each of the inputs that it does not name. Each has its When.
func (r Run) Dependencies() []Dependency {
	all := slices.Clone(r.DependsOn)
	for _, name := range r.Inputs {
		if !slices.ContainsFunc(r.DependsOn, func(d Dependency) bool { return d.Run == name }) {
			all = append(all, Dependency{Run: name})
		}
	}
	for i := range all {
		if all[i].When == "" {
			all[i].When = WhenDone
		}
	}
	return all
}
