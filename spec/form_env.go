package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/shellword"
	"github.com/berth-run/berth/spec/internal/document"
)

// pair is one entry of env or tags. Its text is nil for a bare name.
type pair struct {
	at   value
	name string
	text *string
}

// readPairs reads a map, or a list of K=V and K.
func readPairs(v value) []pair {
	var pairs []pair
	seen := map[string]bool{}
	for _, item := range v.list() {
		for _, p := range pairsIn(item) {
			if p.at.path = v.childPath(p.name); seen[p.name] {
				p.at.fail(quote(p.name)+" is set twice", "keep one of them")
			}
			seen[p.name] = true
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func pairsIn(v value) []pair {
	if v.Kind != document.Map {
		text, ok := v.raw("NAME=VALUE")
		if !ok {
			return nil
		}
		name, text, hasText := strings.Cut(text, "=")
		if !hasText {
			return []pair{{v, strings.TrimSpace(name), nil}}
		}
		return []pair{{v, strings.TrimSpace(name), &text}}
	}
	var pairs []pair
	for i, item := range v.Items {
		p := pair{at: v.item(i), name: item.Key}
		if name, _, cut := strings.Cut(item.Key, "="); cut {
			// The rest of the key is the start of a value, which may be secret.
			p.at.path = v.childPath(name)
			p.at.key().fail("YAML splits this entry at its ': '", "put the whole NAME=VALUE in quotes")
			continue
		}
		if item.Kind != document.Null {
			p.text = new(exactText.read(p.at))
		}
		pairs = append(pairs, p)
	}
	return pairs
}

func pairsSchema() *schema {
	return &schema{
		Type:   []string{"object", "array"},
		Values: map[string]*schema{"": {Type: append([]string{"null"}, scalarTypes...)}},
		Items:  &schema{Type: []string{"string"}},
	}
}

var envForm = form[Env]{
	read: func(v value) Env {
		var env Env
		for _, p := range readPairs(v) {
			if !shellword.IsName(p.name) {
				p.at.key().fail(quote(p.name)+" is not a variable's name", "write NAME=VALUE, with letters, digits and _ in the name")
			}
			if p.text != nil {
				p.at.noteReferences(inEnv, *p.text)
				if why := longVariable(p.name, *p.text); why != "" {
					p.at.fail(why, longVariableFix)
				}
			}
			if env == nil {
				env = Env{}
			}
			env[p.name] = p.text
		}
		return env
	},
	write: func(env Env) *document.Node {
		n := &document.Node{Kind: document.List}
		for _, entry := range slices.Sorted(maps.Keys(env)) {
			if text := env[entry]; text != nil {
				entry += "=" + *text
			}
			n.Items = append(n.Items, writeText(entry))
		}
		return n
	},
	schema: pairsSchema,
}

var tagName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,60}$`)

var tags = form[map[string]string]{
	read: func(v value) map[string]string {
		var all map[string]string
		for _, p := range readPairs(v) {
			if !tagName.MatchString(p.name) {
				p.at.key().fail(quote(p.name)+" is not a tag's name", "use up to 60 letters, digits, _ and -")
			}
			text := valueOr(p.text, "")
			if len(text) > 256 {
				p.at.fail("the tag's value is longer than 256 bytes", "shorten it")
			}
			if all == nil {
				all = map[string]string{}
			}
			all[p.name] = text
		}
		return all
	},
	write:  writeMap(exactText),
	schema: pairsSchema,
}
