package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	markdownCode = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	notCommand   = regexp.MustCompile(` # .*|berth berthd`) // a comment, or the two programs as files
	// shownCommand runs from the last berth of a simple command to its end.
	shownCommand = regexp.MustCompile("(?m)(?:^|[ `(])(?:berth [^\n`|;&#]* )?berth ([a-z-][^\n`|;&#)]*)")
	shownFlag    = regexp.MustCompile(`^\[?(--[a-z][a-z-]*|-[a-zA-Z])`)
)

func TestTheDocsShowOnlyCommandsAndFlagsThatExist(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	guides, err := filepath.Glob("../../docs/guides/*.md")
	require.NoError(t, err)
	checked := 0
	for _, page := range slices.Concat(pages, guides, []string{"../../README.md"}) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, code := range markdownCode.FindAllString(string(text), -1) {
			for _, shown := range shownCommand.FindAllStringSubmatch(notCommand.ReplaceAllString(code, ""), -1) {
				assert.Empty(t, unknownWord(shown[1]), "%s shows `berth %s`", filepath.Base(page), shown[1])
				checked++
			}
		}
	}
	require.NotZero(t, checked)
	require.Equal(t, "signin", unknownWord("user signin"))
	require.Equal(t, "--nope", unknownWord("fleet drain lab [--nope]"))
}

// unknownWord returns the first command or flag of a line that berth does not have.
func unknownWord(line string) string {
	root := (&app{}).rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	line, _, _ = strings.Cut(line, " -- ")
	cmd, words, _ := root.Find(strings.Fields(line))
	if cmd.HasSubCommands() && len(words) > 0 && 'a' <= words[0][0] && words[0][0] <= 'z' {
		return words[0]
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range words {
		if flag := shownFlag.FindStringSubmatch(word); flag != nil && !hasFlag(cmd, flag[1]) {
			return flag[1]
		}
	}
	return ""
}

func hasFlag(cmd *cobra.Command, flag string) bool {
	if name, long := strings.CutPrefix(flag, "--"); long {
		return cmd.Flag(name) != nil
	}
	return cmd.Flags().ShorthandLookup(flag[1:]) != nil
}
