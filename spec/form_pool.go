package spec

import (
	"slices"
	"strings"
)

const maxPoolProjects = 100

var sharedFleet = fleetName.then(func(v value, name string) string {
	if !strings.Contains(name, "/") {
		v.fail(quote(name)+" does not say whose fleet it is", "write PROJECT/"+name)
	}
	return name
})

var poolProjects = withCommas(atMost(maxPoolProjects, distinct(listOf(object[PoolProject]{
	name: "poolProject",
	keys: func(p *PoolProject) []key {
		return []key{
			field("name", &p.Name, memberName, "The project's name."),
			field("gpus", &p.GPUs, optional(integer(0, maxCount)), "The shared GPUs that it is guaranteed. Beyond them its runs borrow."),
			field("weight", &p.Weight, weight, "Its share beside the other projects'. The default is 1."),
			field("max_priority", &p.MaxPriority, optional(priority), "The highest priority that its runs may have."),
		}
	},
	short: func(v value, p *PoolProject) { p.Name = memberName.read(v) },
	check: func(v value, p *PoolProject) {
		if p.Name == "" {
			v.require("name", "name the project")
		}
	},
}.form()), func(p PoolProject) string { return p.Name }, "list each project once")))

var poolObject = object[Pool]{
	name: string(TypePool),
	keys: func(p *Pool) []key {
		return []key{
			field("type", &p.Type, namedType, "What this file describes."),
			field("name", &p.Name, nameForm, "The pool's name."),
			field("fleets", &p.Fleets, wordsOf(sharedFleet), "The SSH fleets to share, each as PROJECT/NAME."),
			field("projects", &p.Projects, poolProjects, "The projects that share them, and one queue."),
			field("shared_login", &p.SharedLogin, boolean, "Accepts that jobs directly on a host can read each other's secrets."),
		}
	},
	check: func(v value, p *Pool) {
		v.require("name", "give the pool a name")
		requireSome := func(key string, count int) {
			if v.require(key, "list some"); v.has(key) && count == 0 {
				v.get(key).fail("none is listed", "list some, or delete the pool")
			}
		}
		requireSome("fleets", len(p.Fleets))
		requireSome("projects", len(p.Projects))
		if v.reader.failures > 0 {
			return // the owner may be the project that could not be read
		}
		for _, fleet := range p.Fleets {
			owner, _, _ := strings.Cut(fleet, "/")
			if !slices.ContainsFunc(p.Projects, func(p PoolProject) bool { return p.Name == owner }) {
				v.get("fleets").fail(fleet+" is a fleet of "+owner+", which is not in the pool", "add "+owner+" to projects")
			}
		}
	},
}
