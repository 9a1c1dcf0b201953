package shellword

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	words := []string{"plain", "", "it's", "a  b", "$HOME", "`true`", "*", "~", "#", "two\nlines", `\`, "--lr=3,4%", "end\n"}
	out, err := exec.Command("sh", "-c", Command(append([]string{"printf", "%s|"}, words...)...)).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(words, "|")+"|", string(out))
}

func TestACommandIsNoAssignment(t *testing.T) {
	require.Equal(t, "A=b c=d", Join("A=b", "c=d"))
	require.Equal(t, "'A=b' c=d", Command("A=b", "c=d"))
	require.Equal(t, "'A=b'", Command("A=b"))
}

func TestOnlyAPlainIdentifierNamesAVariable(t *testing.T) {
	for _, text := range []string{"A", "_", "hf_token2"} {
		require.True(t, IsName(text), text)
	}
	for _, text := range []string{"", "2A", "A-B", "A=B", "A\n", "$A", "é"} {
		require.False(t, IsName(text), text)
	}
}
