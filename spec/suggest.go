package spec

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearest returns the candidate that text is most likely a slip for, or nothing.
func nearest[T ~string](text string, candidates []T) T {
	var best T
	if text = keyword(text); len(text) > 64 {
		return best
	}
	least := max(2, len(text)/3) + 1
	for _, candidate := range candidates {
		word := keyword(string(candidate))
		distance := levenshtein.ComputeDistance(text, word)
		if len(text) >= 3 && strings.HasPrefix(word, text) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(word) {
			best, least = candidate, distance
		}
	}
	return best
}

// suggest returns a fix that names the nearest candidate, or else all of them.
func suggest[T ~string](text string, candidates []T) string {
	if near := nearest(text, candidates); near != "" {
		return "did you mean " + string(near) + "?"
	}
	return "use one of " + strings.Join(texts(candidates), ", ")
}

func texts[T ~string](words []T) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = string(word)
	}
	return all
}
