package document

import (
	"encoding/json"
	"fmt"
	"strings"
)

// JSON has a reader of its own because YAML parsers refuse some of it: surrogate pairs, tabs
// between tokens, and characters that YAML takes for line breaks.
func looksLikeJSON(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, "[ \t\n"), "{") && json.Valid([]byte(text))
}

type jsonReader struct {
	decoder *json.Decoder
	cursor  *cursor
	budget  budget
}

func readJSON(file, text string) (*Node, error) {
	r := jsonReader{decoder: json.NewDecoder(strings.NewReader(text)), cursor: newCursor(file, text)}
	r.decoder.UseNumber()
	return r.value(0)
}

func (r *jsonReader) token() (json.Token, Position, error) {
	rest := strings.TrimLeft(r.cursor.text[r.decoder.InputOffset():], " \t\n,:")
	at := r.cursor.at(len(r.cursor.text) - len(rest))
	token, err := r.decoder.Token()
	if err != nil {
		return nil, at, &Error{Position: at, Message: "this is not valid JSON: " + err.Error()}
	}
	return token, at, nil
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, at, err := r.token()
	if err != nil {
		return nil, err
	}
	if err := r.budget.spend(at, depth, 0); err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return &Node{Position: at}, nil
	case string:
		return &Node{Position: at, Kind: Scalar, Text: token}, nil
	case json.Delim:
		n := &Node{Position: at, Kind: List}
		if token == '{' {
			n.Kind = Map
		}
		return n, r.items(n, depth)
	default:
		return &Node{Position: at, Kind: Scalar, Text: fmt.Sprint(token)}, nil
	}
}

func (r *jsonReader) items(n *Node, depth int) error {
	for r.decoder.More() {
		var key string
		var keyAt Position
		if n.Kind == Map {
			token, at, err := r.token()
			if err != nil {
				return err
			}
			key, _ = token.(string) // in valid JSON it always is one
			keyAt = at
		}
		item, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		item.Key, item.KeyPosition = key, keyAt
		n.Items = append(n.Items, item)
	}
	if _, _, err := r.token(); err != nil || n.Kind != Map {
		return err
	}
	return checkKeys(n.Items)
}
