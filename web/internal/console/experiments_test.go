package console

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/readmodel"
)

func TestAnAxisSuitsItsValues(t *testing.T) {
	for written, want := range map[string]string{
		"0.1 0.3 0.7":               "0.2 0.4 0.6",
		"-0.01 1":                   "0 0.2 0.4 0.6 0.8 1",
		"0 1 2":                     "0 1 2",
		"1e-4 3e-4 0.01":            "1e-4 1e-3 1e-2",
		"5e-324 1e300":              "1e-200 1e0 1e200",
		"sgd 10 9 adam":             "9 10 adam sgd",
		"7 7":                       "7",
		"1 1.0000000000000002":      "1 1.0000000…",
		"-1.7e308 1.7e308":          "-1.7e308 1.7e308",
		"a b c d e f g h i j k l m": "a d g j m",
	} {
		var values []readmodel.Value
		for text := range strings.FieldsSeq(written) {
			values = append(values, readmodel.ParseValue(text))
		}
		var axis plotAxis
		axis.fit(values)
		var labels []string
		for _, tick := range axis.Ticks {
			labels = append(labels, tick.Label)
		}
		assert.Equal(t, want, strings.Join(labels, " "), written)
		for _, value := range values {
			assert.InDelta(t, 0.5, axis.place(value), 0.5, "%s of %s", value.Text, written)
		}
	}
}

func TestAPlotOfManyPointsShowsEveryValueOfAGrid(t *testing.T) {
	var points sample
	for i := range 10 * maxDots {
		points.add(api.ResultsRow{Index: i, Params: spec.Params{"seed": fmt.Sprint(i % 10)}, Results: api.Results{"loss": json.RawMessage("1"), "note": json.RawMessage(`"a"`)}})
	}
	p := plotOf(api.ResultsTable{Params: []string{"seed"}, Keys: []string{"loss", "note"}}, points, "", "results.note")
	require.Len(t, p.Dots, maxDots)
	assert.Equal(t, 10*maxDots, p.Of)
	assert.Equal(t, "loss", p.Y.Chosen.Name, "text cannot be plotted")
	seeds := map[float64]bool{}
	for _, d := range p.Dots {
		seeds[d.X] = true
	}
	assert.Len(t, seeds, 10)
}

func TestALineThatSkipsAColumnPassesNoRun(t *testing.T) {
	run := func(id string, after ...string) api.Run {
		r := api.Run{ID: id}
		for _, target := range after {
			r.DependsOn = append(r.DependsOn, api.Dependency{RunID: target, When: spec.WhenDone})
		}
		return r
	}
	g := graphOf([]api.Run{run("a"), run("b", "a"), run("c", "a", "b", "deleted")})
	var places [][2]int
	for _, b := range g.Boxes {
		places = append(places, [2]int{b.X, b.Y})
	}
	assert.Equal(t, [][2]int{{0, 0}, {228, 0}, {456, 0}}, places)
	var paths []string
	for _, l := range g.Lines {
		paths = append(paths, l.Path)
	}
	assert.Equal(t, []string{
		"M156 24C192 24 192 24 228 24", "M156 24C192 24 192 86 228 86h156", "M384 86C420 86 420 24 456 24", "M384 24C420 24 420 24 456 24",
	}, paths)
}

func TestManyOutputsAreListedByFolder(t *testing.T) {
	files := []api.Output{{Path: "data/a.txt", Size: 1}, {Path: "data/a/deep/b", Size: 2}}
	assert.Equal(t, []outputEntry{{Name: "a.txt", Files: 1, Size: 1}, {Name: "a/deep/b", Files: 1, Size: 2}}, entriesOf(files, "data"))
	for i := range pageLength {
		files = append(files, api.Output{Path: fmt.Sprint("data/a/shard-", i), Size: 1})
	}
	assert.Equal(t, []outputEntry{{Name: "a.txt", Files: 1, Size: 1}, {Name: "a", Folder: true, Files: pageLength + 1, Size: pageLength + 2}}, entriesOf(files, "data"))
}
