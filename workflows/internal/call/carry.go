package call

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// plainLimit is the size up to which carried state stays readable in Temporal UI.
const plainLimit = 256 << 10

// Pack encodes the state that a workflow carries into its next execution: as a JSON object, or where
// that is large, as a JSON string that holds the object gzipped. Temporal takes no payload over 2 MB.
//
//workflowcheck:ignore
func Pack[State any](state State) (json.RawMessage, error) {
	// encoding/json sorts map keys, so the result is deterministic.
	plain, err := json.Marshal(state)
	if err != nil || len(plain) <= plainLimit {
		return plain, err
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err = w.Write(plain)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(zipped.Bytes())
}

// Unpack decodes what Pack wrote.
//
//workflowcheck:ignore
func Unpack[State any](carried json.RawMessage, into *State) (err error) {
	if bytes.HasPrefix(carried, []byte(`"`)) {
		carried, err = unzip(carried)
	}
	if err == nil {
		err = json.Unmarshal(carried, into)
	}
	if err != nil {
		return fmt.Errorf("read the carried state: %w", err)
	}
	return nil
}

func unzip(text json.RawMessage) ([]byte, error) {
	var zipped []byte
	if err := json.Unmarshal(text, &zipped); err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
