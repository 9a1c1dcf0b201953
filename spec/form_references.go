package spec

import "strings"

// referenceSite is a text that holds references, and where it stood.
type referenceSite struct {
	at   value
	site site
	text string
}

func (v value) noteReferences(s site, text string) {
	if strings.Contains(text, referenceOpen) {
		v.reader.withReferences = append(v.reader.withReferences, referenceSite{v, s, text})
	}
}

// withReferences lets a text hold the references that a site allows.
func withReferences(s site, f form[string]) form[string] {
	return f.then(func(v value, text string) string {
		v.noteReferences(s, text)
		return text
	})
}

const literalHint = "write $${{ for a literal ${{"

var siteHints = map[site]string{
	inCommand:    "commands take run.args, sweep.NAME, groups[i].nodes[j].IP_ADDRESS and dstack.node_rank",
	inEnv:        "env takes secrets.NAME, sweep.NAME, groups[i].nodes[j].IP_ADDRESS and dstack.node_rank",
	inCredential: "this takes secrets.NAME and env.NAME",
	inVolume:     "a volume takes dstack.node_rank",
}

// checkReferences checks every reference against the run that it stands in, or nil for a fleet.
func (r *reader) checkReferences(run *Run) {
	var ranks rankTable
	if run != nil {
		ranks = run.ranks()
	}
	for _, s := range r.withReferences {
		for _, ref := range references(s.text) {
			if r.failures < maxProblems && s.checkPlace(ref) {
				s.checkTarget(ref, run, ranks)
			}
		}
	}
}

// checkPlace reports whether the reference is one that is replaced where it stands.
func (s referenceSite) checkPlace(ref reference) bool {
	source := quote(ref.source)
	switch {
	case s.site.allows(ref.kind):
		return true
	case !strings.HasSuffix(ref.source, referenceClose):
		s.at.fail("a ${{ is never closed", "end the reference with }}, or "+literalHint)
	case ref.kind == refUnknown:
		s.at.fail(source+" is not a known reference", siteHints[s.site]+"; "+literalHint)
	case s.site == inCommand:
		// dstack lets these through, and a command may be writing a file for another tool.
		s.at.warn(source+" is not replaced in commands", "set it in env and use $"+strings.ToUpper(strings.ReplaceAll(ref.name, "-", "_")))
	default:
		s.at.fail(source+" cannot stand here", siteHints[s.site])
	}
	return false
}

func (s referenceSite) checkTarget(ref reference, run *Run, ranks rankTable) {
	switch {
	case ref.kind == refSecret:
	case run == nil:
		s.at.fail(quote(ref.source)+" cannot stand in a fleet", "a fleet's env takes secrets.NAME")
	case ref.kind == refSweep:
		s.checkParam(ref, run)
	case ref.kind == refEnv:
		if _, ok := run.Env[ref.name]; !ok {
			s.at.fail(quote(ref.source)+" names a variable that env lacks", "add "+quote(ref.name)+" to env")
		}
	case ref.kind == refNodeIP:
		if _, ok := ranks.rank(ref.group, ref.node); !ok {
			s.at.fail(quote(ref.source)+" names a node that the run does not have", "groups and their nodes count from 0")
		}
	}
}
