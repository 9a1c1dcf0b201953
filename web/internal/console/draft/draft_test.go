package draft

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-run/berth/spec"
)

func TestEditChangesOnlyItsKey(t *testing.T) {
	for name, c := range map[string]struct{ before, path, typed, after string }{
		"comments and keys without a field stay": {
			"# training\ntype: task\nstop_duration: 10m # checkpoints\npriority: 5 # low\n", "priority", "70",
			"# training\ntype: task\nstop_duration: 10m # checkpoints\npriority: 70 # low\n",
		},
		"a name goes under the type":   {"type: task\nimage: x\n", "name", "train", "type: task\nname: train\nimage: x\n"},
		"a parent is created":          {"type: task\n", "resources.gpu", "H100:8", "type: task\nresources:\n  gpu: H100:8\n"},
		"an empty parent is filled":    {"resources:\n", "resources.cpu", "4..", "resources:\n  cpu: 4..\n"},
		"an emptied parent is removed": {"type: task\nresources:\n  gpu: 1\n", "resources.gpu", " ", "type: task\n"},
		"a sibling keeps the parent":   {"resources:\n  gpu: 1\n  shm_size: 8GB\n", "resources.gpu", "", "resources:\n  shm_size: 8GB\n"},
		"a version is not a number":    {"type: task\n", "python", "3.10", "type: task\npython: 3.10\n"},
		"null is a name":               {"type: task\n", "name", "null", "type: task\nname: 'null'\n"},
		"text adds no keys":            {"type: task\n", "image", "x\nprivileged: true", "type: task\nimage: |-\n  x\n  privileged: true\n"},
		"braces are a map":             {"type: task\n", "retry", "{duration: 2h}", "type: task\nretry: {duration: 2h}\n"},
		"words are a list":             {"type: task\n", "fleets", "a, b c", "type: task\nfleets: [a, b, c]\n"},
		"commands are quoted": {
			"commands:\n  - make # builds\n", "commands", "make\n\ntrue\necho a: b",
			"commands:\n  - make # builds\n  - 'true'\n  - 'echo a: b'\n",
		},
		"a map of variables stays a map": {"env:\n  A: x # first\n  B:\n", "env", "A=y=z\nB", "env:\n  A: y=z # first\n  B:\n"},
		"a folded command is not written anew": {
			"commands:\n- >-\n  python train.py\n    --lr 3\n  --fast\n\nenv: {A: }\n", "priority", "7",
			"commands:\n- >-\n  python train.py\n    --lr 3\n  --fast\n\nenv: {A: }\npriority: 7\n",
		},
		"other commands keep their form": {
			"commands: # all\n    # first\n    - >-\n      a\n      b\n    - 'c' # third\n    - \"d\"\n", "commands", "new\na b\nc2\nd",
			"commands: # all\n    # first\n    - new\n    - >-\n      a\n      b\n    - c2 # third\n    - \"d\"\n",
		},
		"a loop is one command": {
			"commands:\n  - a # note\n", "commands", "for i in 1; do\n  a\ndone\nb",
			"commands:\n  - |- # note\n    for i in 1; do\n      a\n    done\n  - b\n",
		},
		"a variable without a value keeps none": {"env: {A: , B: 1}\n", "env", "A\nB=x\nC", "env: {A: , B: x, C: null}\n"},
		"JSON stays on its line":                {`{"type": "task", "priority": 1}`, "name", "a, b", `{"type": "task", name: 'a, b', "priority": 1}`},
		"the first of a flow list goes":         {"fleets: [a, b] # two\n", "fleets", "b", "fleets: [b] # two\n"},
		"a last line gets its end":              {"type: task", "nodes", "2", "type: task\nnodes: 2\n"},
		"comments alone are kept":               {"# soon", "type", "task", "# soon\ntype: task\n"},
		"on-demand is said":                     {"type: task\n", "spot_policy", "on-demand", "type: task\nspot_policy: on-demand\n"},
		"an empty text takes a key":             {"", "type", "task", "type: task\n"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := Edit(c.before, map[string]string{c.path: c.typed})
			require.NoError(t, err)
			require.Equal(t, c.after, d.YAML)
		})
	}
}

// otherKeys are entries that no edit below concerns, in every way of writing YAML that an encoder would tidy.
var otherKeys = []string{
	"a: >-\n  one\n    two\n\n  # three\n", "b: |+\n  kept\n\n", "c:    {A: , B, 'C': [x: y, {}]  , } # flow\n", "d:\n- 'it''s'\n-\n-   - é\n",
	"e: plain\n  and on # note\n", "f: \"a \\\" \\\n  b\"\n", "g: &g !!str x\nh: *g\n", "\n\n# alone\ni:\n", "j: [\n  1, # one\n  2 # ]\n]\n",
	"k: |\n", "l: &l\n    m: ~\n    n:\n", "? o\n: p\n", "q: &q\n", "r: |2\n    deep  \n",
}

func TestAnEditLeavesAllOtherBytesAlone(t *testing.T) {
	written := map[string][]string{
		"image":         {"", "image:\n", "image: old # note\n", "image: >-\n  old\n", "image:\n  'old'\n"},
		"resources.gpu": {"", "resources:\n", "resources: {}\n", "resources: {gpu: 1}\n", "resources:\n    cpu: 2\n    gpu:\n        count: 1\n"},
		"fleets":        {"", "fleets: old\n", "fleets: []\n", "fleets: [ old, y, ]\n", "fleets:\n- x\n- old\n"},
		"commands":      {"", "commands: old\n", "commands:\n  - >\n    x\n  - old\n", "commands: [\n  y, # why\n  old\n]\n"},
	}
	typed := map[string][]string{"image": {"", "x"}, "resources.gpu": {"", "H100:8", "{count: 2}"}, "fleets": {"", "x", "y, z, x"}, "commands": {"", "x\ny", "y", "z \\\n  x"}}
	rapid.Check(t, func(t *rapid.T) {
		others := rapid.Permutation(otherKeys).Draw(t, "others")
		above := rapid.IntRange(1, len(others)).Draw(t, "above")
		head, tail := strings.Join(others[:above], ""), strings.Join(others[above:], "")
		path := rapid.SampledFrom([]string{"image", "resources.gpu", "fleets", "commands"}).Draw(t, "path")
		old, text := rapid.SampledFrom(written[path]).Draw(t, "old"), rapid.SampledFrom(typed[path]).Draw(t, "typed")
		if old == "" { // a new key goes last
			head, tail = head+tail, ""
		}
		d, err := Edit(head+old+tail, map[string]string{path: text})
		require.NoError(t, err)
		require.Equal(t, State{Value: text}, State{Value: d.Fields[path].Value, Locked: d.Fields[path].Locked}, d.YAML)
		require.True(t, strings.HasPrefix(d.YAML, head) && strings.HasSuffix(d.YAML, tail), d.YAML)
	})
}

func TestWhatAFieldCannotHoldIsLockedAndKept(t *testing.T) {
	for name, c := range map[string]struct{ text, path string }{
		"several commands in one": {"commands:\n  - |\n    a\n    b\n", "commands"},
		"an anchor":               {"name: &n a\nimage: *n\n", "name"},
		"an alias":                {"name: &n a\nimage: *n\n", "image"},
		"a merged key":            {"resources:\n  !!merge <<: {gpu: 1}\n", "resources.gpu"},
		"a parent that is no map": {"resources: 3\n", "resources.gpu"},
		"broken YAML":             {"name: [a\n", "name"},
		"a second document":       {"name: a\n---\nname: b\n", "name"},
		"a list":                  {"- a\n", "name"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := Edit(c.text, map[string]string{c.path: "typed"})
			require.NoError(t, err)
			require.True(t, d.Fields[c.path].Locked)
			require.Equal(t, c.text, d.YAML)
		})
	}
}

func TestTypedTextComesBackUnchanged(t *testing.T) {
	line := rapid.StringMatching(`[a-z#&*!|>'"%@:$-][ -~é]{0,20}[!-~]`)
	rapid.Check(t, func(t *rapid.T) {
		typed := map[string]string{
			"image":    line.Draw(t, "image"),
			"commands": strings.Join(rapid.SliceOfN(line, 1, 4).Draw(t, "commands"), "\n"),
			"env":      "A=" + line.Draw(t, "value"),
		}
		d, err := Edit("type: task\nenv: {B: b}\nshell: bash\n", typed)
		require.NoError(t, err)
		for path, text := range typed {
			require.Equal(t, text, d.Fields[path].Value, d.YAML)
		}
		require.Contains(t, d.YAML, "\nshell: bash\n")
	})
}

func TestErrorsStandBesideTheirFields(t *testing.T) {
	d := Read("type: task\ncommands: [make]\npriority: 900\nresources:\n  gpu: 3..1\nshel: sh\n")
	var faulty []string
	for path, state := range d.Fields {
		if state.Error != "" {
			faulty = append(faulty, path)
		}
	}
	require.ElementsMatch(t, []string{"priority", "resources.gpu"}, faulty)
	require.Len(t, d.Errors, 3, "the key without a field is reported too")
	require.Nil(t, d.Configs)

	require.Contains(t, Read("type: task\ncommands: [make]\nenv: [TOKEN]\n").Fields["env"].Error, "TOKEN has no value")
	require.Contains(t, Read("type: fleet\nnodes: 1\n").Fields["type"].Error, "berth apply")
	require.Contains(t, Read("type: volume\nname: data\nbackend: aws\nregion: us-east-1\nsize: 100GB\n").Fields["type"].Error, "applies a volume")
}

func TestFieldsOfOtherTypesAreHiddenUnlessSet(t *testing.T) {
	d := Read("type: service\nnodes: 2\n")
	require.False(t, d.Fields["port"].Hidden)
	require.False(t, d.Fields["nodes"].Hidden)
	require.True(t, d.Fields["ide"].Hidden)
}

func TestEveryChoiceIsValidAndReadsBack(t *testing.T) {
	bases := map[string]string{"task": "commands: [make]\n", "service": "commands: [make]\nport: 80\n"}
	for field := range eachField {
		for _, choice := range field.Choices {
			base := "type: dev-environment\n"
			if field.Path == "type" {
				base = bases[choice.Value]
			}
			changed := map[string]string{field.Path: choice.Value}
			if field.Path == "scaling.metric" && choice.Value != "" {
				base, changed["replicas"], changed["scaling.target"] = "type: service\n"+bases["service"], "0..4", "0.5"
			}
			d, err := Edit(base, changed)
			require.NoError(t, err)
			require.Empty(t, d.Errors, d.YAML)
			require.Equal(t, choice.Value, d.Fields[field.Path].Value)
		}
	}
}

func TestEveryChoiceOfRetryWorksBesideADefault(t *testing.T) {
	defaults := spec.Defaults{"retry": []byte(`{"on_events": ["error"]}`)}
	byPolicy := map[string]bool{}
	for _, section := range SectionsWith(defaults) {
		for _, field := range section.Fields {
			for i := 0; field.Path == "retry" && i < len(field.Choices); i++ {
				d, err := Edit("type: task\ncommands: [ls]\n", map[string]string{"retry": field.Choices[i].Value})
				require.NoError(t, err)
				require.Empty(t, d.Errors)
				_, filled, err := defaults.Fill(*d.Configs[0].Run)
				require.NoError(t, err)
				byPolicy[field.Choices[i].Label] = len(filled) > 0
			}
		}
	}
	require.Contains(t, byPolicy, "Fail if there is no room")
	require.Contains(t, byPolicy, "The project's default")
	for label, filled := range byPolicy {
		require.Equal(t, label == "The project's default", filled, label)
	}
}
