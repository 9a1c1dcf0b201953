package spec

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/spec/internal/document"
)

const (
	maxParams = 100
	// maxParamSize keeps a point's row, and a line of the table of results, small.
	maxParamSize = 4 << 10
)

var paramName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

var paramValue = exactText.then(func(v value, text string) string {
	if len(text) > maxParamSize {
		v.fail("a parameter's value may have "+strconv.Itoa(maxParamSize)+" bytes", "send it as a file, and sweep over file names")
	}
	return text
})

// byParam reads a map whose keys are the names of parameters.
func byParam[T any](f form[T], example string) form[map[string]T] {
	return form[map[string]T]{
		read: func(v value) map[string]T {
			switch {
			case v.Kind != document.Map:
				v.fail("expected a map of parameters", "write it like "+example)
				return nil
			case len(v.Items) == 0:
				v.fail("there is no parameter", "write it like "+example)
			case len(v.Items) > maxParams:
				v.fail("a sweep has at most "+strconv.Itoa(maxParams)+" parameters", "put the others in a file")
				return nil
			}
			all := map[string]T{}
			for i, item := range v.Items {
				if item.Key == indexName {
					v.item(i).key().fail("index is the point's own number, and cannot name a parameter", "choose another name")
				} else if !paramName.MatchString(item.Key) {
					v.item(i).key().fail(quote(item.Key)+" is not a parameter's name", "use up to 64 letters, digits, _ and -, starting with a letter")
				}
				all[item.Key] = f.read(v.item(i))
			}
			return all
		},
		write: writeMap(f),
		schema: func() *schema {
			return &schema{Type: []string{"object"}, Values: map[string]*schema{paramName.String(): f.schema()}, OthersToo: new(false)}
		},
	}
}

var (
	paramValues = listOf(paramValue)
	// numericRange is what somebody meant as a range, as opposed to a path such as ../data.
	numericRange = regexp.MustCompile(`^\s*[-+]?\d[\d.eE+_-]*\s*\.\.\s*[-+]?[\d.eE+_-]*\s*$`)
	// numbers lack the commas between them.
	numbers = regexp.MustCompile(`^[-+]?\.?\d[\d.eE+-]*(\s+[-+]?\.?\d[\d.eE+-]*)+$`)
	// listOrRange is a list without its brackets, or another language's range.
	listOrRange = regexp.MustCompile(`,|^\d+-\d+$|^\.\.\d+$|^range\(`)
)

const valuesExample = "[1e-4, 3e-4], or 0..9 without brackets"

// warnOfMergedValues sees a parameter's values. Any text is a valid one, so a slip would run one point in place of several.
func warnOfMergedValues(v value) {
	for _, item := range v.list() {
		if item.Unquoted && (numbers.MatchString(item.Text) || numericRange.MatchString(item.Text) || listOrRange.MatchString(v.Text)) {
			item.warn(quote(item.Text)+" is taken as one value", "write several like "+valuesExample+"; quote it if it is one")
		}
	}
}

var axis = form[Axis]{
	read: func(v value) Axis {
		if v.Kind == document.Scalar && numericRange.MatchString(v.Text) {
			interval, ok := parseInterval(v.Text)
			if !ok {
				v.invalid("a range of integers", "write it like 0..9, with the lower end first, or list the values")
			}
			return Axis{Range: &interval}
		}
		if v.Kind == document.List && len(v.Items) == 0 {
			v.fail("the parameter has no value, so the grid is empty", "list some, or remove the parameter")
		}
		if v.Kind == document.Map {
			v.fail("expected the parameter's values, but found a map", "write them like "+valuesExample)
			return Axis{}
		}
		warnOfMergedValues(v)
		return Axis{Values: paramValues.read(v)}
	},
	write: func(a Axis) *document.Node {
		if a.Range != nil {
			return writeText(a.Range.String())
		}
		return paramValues.write(a.Values)
	},
	schema: paramValues.schema,
}

var point = byParam(paramValue, "{lr: 1e-4, batch: 32}")

var points = listOf(form[Params]{
	read:   func(v value) Params { return point.read(v) },
	write:  func(p Params) *document.Node { return point.write(p) },
	schema: point.schema,
}).then(func(v value, all []Params) []Params {
	if len(all) == 0 {
		v.fail("there is no point", "list some, like [{lr: 1e-4}, {lr: 3e-4}]")
		return nil
	}
	names := slices.Sorted(maps.Keys(all[0]))
	for i, item := range v.list() {
		if !slices.Equal(slices.Sorted(maps.Keys(all[i])), names) {
			item.fail("this point has other parameters than the first", "give every point "+strings.Join(names, ", "))
		}
	}
	return all
})

var indexSet = form[IndexSet]{
	read: func(v value) (set IndexSet) {
		if v.Kind == document.List && len(v.Items) == 0 {
			v.fail("no index is listed", "list some, or remove only")
		} else if parts := listOf(lineText).read(v); !slices.Contains(parts, "") {
			if err := set.UnmarshalText([]byte(strings.Join(parts, ","))); err != nil {
				v.fail(err.Error(), "write it like 3,7..9")
			}
		}
		return set
	},
	write: func(set IndexSet) *document.Node {
		text, _ := set.MarshalText() // never fails
		return writeShort(string(text))
	},
	schema: listOf(lineText).schema,
}

var sweepObject = object[Sweep]{
	name: "sweep",
	keys: func(s *Sweep) []key {
		return []key{
			field("grid", &s.Grid, byParam(axis, "{lr: [1e-4, 3e-4], seed: 0..2}"), "The values of each parameter. Every combination is a point."),
			field("points", &s.Points, points, "Each point's parameters."),
			field("count", &s.Count, integer(1, MaxPoints), "A number of points that differ only in ${{ sweep.index }}."),
			field("only", &s.Only, indexSet, "The indices of the points to run, like 3,7..9. The default is all."),
			field("max_running", &s.MaxRunning, integer(1, MaxPoints), "The most points that run at once."),
			field("max_failures", &s.MaxFailures, integer(1, MaxPoints), "The number of failed points at which the rest are stopped."),
		}
	},
	check: func(v value, s *Sweep) {
		const fix = "give one of grid, points and count"
		v.exclude("grid", fix, "points", "count")
		v.exclude("points", fix, "count")
		if v.lacks("points") && v.lacks("count") {
			v.require("grid", fix)
		}
		switch size := s.size(); {
		case size > MaxPoints:
			v.get("grid").key().fail("the grid has more than "+strconv.Itoa(MaxPoints)+" points", "take fewer values, or split it into several sweeps")
		case size > 0 && len(s.Only) > 0 && s.Only[len(s.Only)-1].Last >= size:
			v.get("only").fail("the last point has the index "+strconv.Itoa(size-1), "indices count from 0")
		}
	},
}

var sweep = optional(sweepObject.form())

// checkSweep sees a run that has a sweep, once its keys are read.
func checkSweep(v value, r *Run) {
	v.exclude("sweep", "remove one of them", "schedule")
	if r.Retry != nil && !v.get("retry").has("duration") {
		r.Retry.Duration = Off
	}
}

// warnOfIdleParams sees a run that has a sweep and no error. Points that differ in nothing but such a parameter do the same work.
func warnOfIdleParams(v value, r *Run) {
	params := v.get("sweep").get("grid")
	if points := v.get("sweep").get("points"); points.stated() {
		params = points.list()[0]
	}
	if !params.stated() {
		return
	}
	used := map[string]bool{}
	for _, s := range v.reader.withReferences {
		for _, ref := range references(s.text) {
			used[ref.name] = used[ref.name] || ref.kind == refSweep
		}
	}
	// A job that goes by its index may have the parameters only as labels.
	byIndex := used[indexName] || slices.ContainsFunc(r.Commands, func(command string) bool { return strings.Contains(command, "BERTH_SWEEP_INDEX") })
	for i, item := range params.Items {
		switch at := params.item(i).key(); {
		case used[item.Key]:
		case item.Key == "max_running" || item.Key == "max_failures":
			at.warn(item.Key+" is taken as a parameter here, and limits nothing", "put it directly under sweep")
		case !byIndex:
			at.warn("the job is never told the parameter "+item.Key, "write ${{ sweep."+item.Key+" }} in commands or env")
		}
	}
}

func (s referenceSite) checkParam(ref reference, run *Run) {
	if run.Sweep == nil {
		s.at.fail(quote(ref.source)+" needs a sweep", "add one, or "+literalHint)
		return
	}
	// A sweep with no points has been reported already.
	if names := append(run.Sweep.Names(), indexName); !slices.Contains(names, ref.name) && run.Sweep.size() > 0 {
		s.at.fail(quote(ref.source)+" names a parameter that the sweep lacks", suggest(ref.name, names))
	}
}
