package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASingleLineIsTrimmed(t *testing.T) {
	for value, want := range map[string][2]string{
		"token\n":       {"token", "token"},
		"\r\ntoken\r\n": {"token", "token"},
		" to ken \n":    {" to ken ", "to ken"},
		"one\ntwo\n":    {"one\ntwo\n", "one\ntwo\n"},
	} {
		assert.Equal(t, want, [2]string{TrimLineEnds(value), TrimTyped(value)}, "%q", value)
	}
}

func TestMasks(t *testing.T) {
	for value, want := range map[string][]string{
		"token":                {"token"},
		"token\n":              {"token", "token\n"},
		"abc":                  {},
		"{\r\n  key  one\r\n}": {"key  one", "key one", "{\r\n  key  one\r\n}", "{ key one }"},
	} {
		assert.ElementsMatch(t, want, Masks(value), "%q", value)
	}
}

func TestWarning(t *testing.T) {
	assert.Empty(t, Warning("four"))
	assert.Empty(t, Warning("{\n\"key\": 1\n}"))
	assert.Contains(t, Warning("abc\n"), "it is too short")
	assert.Contains(t, Warning("user\n123"), "one of its lines")
}
