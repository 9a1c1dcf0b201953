package state

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNumbersDecodeAsAPlainListDoes(t *testing.T) {
	for _, text := range []string{
		`null`, `[]`, `[ ]`, `[0]`, "[ -1 ,\n\t9223372036854775807 ]",
		`7`, `"7"`, `{}`, `["1,2"]`, `[[1,2]]`, `[1.5]`, `[9223372036854775808]`,
	} {
		var plain []int64
		var got numbers
		if err := json.Unmarshal([]byte(text), &plain); err != nil {
			require.Error(t, json.Unmarshal([]byte(text), &got), text)
			continue
		}
		require.NoError(t, json.Unmarshal([]byte(text), &got), text)
		require.Equal(t, plain, []int64(got), text)
	}
}
