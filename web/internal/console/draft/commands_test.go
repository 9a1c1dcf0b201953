package draft

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var wholeCommands = []string{
	"make",
	"# it's a comment",
	`echo done # not continued \`,
	`echo a\\`,
	"a; b & c",
	"echo ${{ run.args }}",
	"python train.py \\\n  --lr 3 \\\n  --steps ${{ run.args }}",
	"for i in 1 2; do\n  echo $i\n\n  # twice\ndone",
	"if true\nthen a\nelse b\nfi",
	"cat <<EOF >notes\n  it's\n\ndone\nEOF",
	"cat <<'EOF'\nEOF",
	"cat <<A && cat <<-B\na\nA\n\tb\n\tB",
	"make &&\n  make test |\n  tee log",
	"echo 'two\nlines' \"and\ntwo\"",
	"f() {\n  :\n}",
	"x=$(\n  date\n)",
}

func TestCommandsAreCutWhereAShellWouldRunThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		commands := rapid.SliceOfN(rapid.SampledFrom(wholeCommands), 1, 5).Draw(t, "commands")
		between := rapid.SampledFrom([]string{"\n", "\n\n", "\n  \n"}).Draw(t, "between")
		require.Equal(t, commands, splitCommands(strings.Join(commands, between)))

		before := rapid.SampledFrom([]string{"type: task\n", "commands:\n- old # note\n", "commands: [old]\n"}).Draw(t, "before")
		d, err := Edit(before, map[string]string{"commands": strings.Join(commands, between) + "\n"})
		require.NoError(t, err)
		require.Equal(t, strings.Join(commands, "\n"), d.Fields["commands"].Value, d.YAML)
	})
}

func TestAnUnfinishedCommandTakesTheRest(t *testing.T) {
	for _, rest := range []string{"for i in 1; do\n  echo", "echo 'open\nnext", "cat <<EOF\ntext", "done\nnext", `echo \`} {
		require.Equal(t, []string{"make", rest}, splitCommands("make\n"+rest))
	}
}
