package spec

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A reference is written ${{ name }}. One more $ in front makes it literal text. Configurations keep
// that escape until Expand, the last pass, so nothing that was substituted is read as a reference.
const (
	referenceOpen  = "${{"
	referenceClose = "}}"
)

type referenceKind int

const (
	refUnknown referenceKind = iota
	refSecret
	refEnv
	refArgs
	refRank
	refNodeIP
	refSweep
)

type reference struct {
	kind        referenceKind
	source      string // as written, with its braces
	name        string // of a secret, variable or parameter
	group, node int
}

var (
	namedReference  = regexp.MustCompile(`^(secrets|env|sweep)\.([A-Za-z0-9_][A-Za-z0-9_-]*)$`)
	namedKinds      = map[string]referenceKind{"secrets": refSecret, "env": refEnv, "sweep": refSweep}
	nodeIPReference = regexp.MustCompile(`^groups\[(\d{1,6})\]\.nodes\[(\d{1,6})\]\.IP_ADDRESS$`)
)

func parseReference(source string) reference {
	ref := reference{source: source}
	body, closed := strings.CutSuffix(strings.TrimPrefix(source, referenceOpen), referenceClose)
	if !closed {
		return ref
	}
	body = strings.TrimSpace(body)
	switch body {
	case "run.args":
		ref.kind = refArgs
	case "dstack.node_rank", "dstack.job_num", "berth.node_rank":
		ref.kind = refRank
	}
	if m := namedReference.FindStringSubmatch(body); m != nil {
		ref.kind, ref.name = namedKinds[m[1]], m[2]
	} else if m := nodeIPReference.FindStringSubmatch(body); m != nil {
		ref.kind = refNodeIP
		ref.group, _ = strconv.Atoi(m[1]) // the pattern lets only short numbers through
		ref.node, _ = strconv.Atoi(m[2])
	}
	return ref
}

// substitute replaces each reference in text, and each escaped opening with escaped.
func substitute(text, escaped string, replace func(reference) string) string {
	return substituteAfter(text, escaped, func(_ string, ref reference) string { return replace(ref) })
}

// substituteAfter is substitute for a replacement that depends on the text before it.
func substituteAfter(text, escaped string, replace func(before string, ref reference) string) string {
	if !strings.Contains(text, referenceOpen) {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, referenceOpen)
		if !found {
			return out.String() + text
		}
		if literal, ok := strings.CutSuffix(before, "$"); ok {
			out.WriteString(literal + escaped)
			text = after
			continue
		}
		end := len(text)
		if i := strings.Index(after, referenceClose); i >= 0 {
			end -= len(after) - i - len(referenceClose)
		}
		out.WriteString(before)
		out.WriteString(replace(out.String(), parseReference(text[len(before):end])))
		text = text[end:]
	}
}

func references(text string) []reference {
	var found []reference
	substitute(text, "", func(ref reference) string {
		found = append(found, ref)
		return ""
	})
	return found
}

func escapeReferences(text string) string {
	return strings.ReplaceAll(text, referenceOpen, "$"+referenceOpen)
}

// site is a kind of place where references may stand.
type site int

const (
	inCommand site = iota
	inEnv
	inCredential // registry_auth and probes
	inVolume
)

func (s site) allows(kind referenceKind) bool {
	switch kind {
	case refSecret:
		return s == inEnv || s == inCredential
	case refEnv:
		return s == inCredential
	case refArgs:
		return s == inCommand
	case refNodeIP, refRank, refSweep:
		return s == inCommand || s == inEnv || s == inVolume && kind == refRank
	}
	return false
}

type rewriter func(s site, path, text string) string

// rewrite returns a copy of the run in which every text that may hold references went through f.
func (r Run) rewrite(f rewriter) Run {
	commands := func(path string, list []string) []string {
		list = slices.Clone(list)
		for i := range list {
			list[i] = f(inCommand, index(path, i), list[i])
		}
		return list
	}
	r.Env = r.Env.rewrite(f)
	r.Commands, r.Init = commands("commands", r.Commands), commands("init", r.Init)
	r.Groups, r.Volumes, r.Probes = slices.Clone(r.Groups), slices.Clone(r.Volumes), slices.Clone(r.Probes)
	for i := range r.Groups {
		r.Groups[i].Commands = commands(index("groups", i)+".commands", r.Groups[i].Commands)
	}
	for i := range r.Volumes {
		r.Volumes[i].InstancePath = f(inVolume, index("volumes", i)+".instance_path", r.Volumes[i].InstancePath)
	}
	if auth := r.RegistryAuth; auth != nil {
		r.RegistryAuth = &RegistryAuth{
			Username: f(inCredential, "registry_auth.username", auth.Username),
			Password: f(inCredential, "registry_auth.password", auth.Password),
		}
	}
	for i := range r.Probes {
		p, path := &r.Probes[i], index("probes", i)
		p.URL, p.Body = f(inCredential, path+".url", p.URL), f(inCredential, path+".body", p.Body)
		p.Headers = slices.Clone(p.Headers)
		for j := range p.Headers {
			p.Headers[j].Value = f(inCredential, index(path+".headers", j)+".value", p.Headers[j].Value)
		}
	}
	return r
}

func (e Env) rewrite(f rewriter) Env {
	e = maps.Clone(e)
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if value := e[name]; value != nil {
			e[name] = new(f(inEnv, "env."+name, *value))
		}
	}
	return e
}

func index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
