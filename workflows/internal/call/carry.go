package call

import (
	"encoding/json"
	"fmt"
)

// Pack encodes the state that a workflow carries into its next execution.
func Pack[State any](state State) (json.RawMessage, error) {
	// encoding/json sorts map keys, so the result is deterministic.
	carried, err := json.Marshal(state) //workflowcheck:ignore
	return carried, err
}

// Unpack decodes what Pack wrote.
func Unpack[State any](carried json.RawMessage, into *State) error {
	err := json.Unmarshal(carried, into) //workflowcheck:ignore
	if err != nil {
		return fmt.Errorf("read the carried state: %w", err)
	}
	return nil
}
