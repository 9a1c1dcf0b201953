package spec_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/spec"
)

func TestLocateFindsTheLineOfEachPath(t *testing.T) {
	const text = `type: pool
fleets:
  - main/lab
  - main/cloud
projects: [main, {name: vision}]
weights:
  a: {b: 1}
  a.b.c: 2
`
	for _, data := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		for path, want := range map[string]string{
			"fleets[1]":        "4:5",
			"fleets[10]":       "2:1",
			"projects[1].name": "5:19",
			"weights.a.b.c":    "8:3",
			"types":            "1:1",
		} {
			err := spec.Locate("pool.yml", []byte(data), spec.Problems{{Path: path, Message: "wrong"}})
			require.EqualError(t, err, "pool.yml:"+want+": "+path+": wrong")
		}
	}
	other := errors.New("no problem of the file's")
	require.Equal(t, other, spec.Locate("pool.yml", []byte(text), other))
	require.NoError(t, spec.Locate("pool.yml", []byte(text), nil))
}
