package state

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// numbers is a list that decodes without reflection, since the rows of waiting requests are most of a large state.
type numbers []int64

// UnmarshalJSON is given valid JSON, so a cell that is no integer always fails as one.
func (n *numbers) UnmarshalJSON(data []byte) error {
	cells := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("[")), []byte("]")))
	if len(cells) == 0 || data[0] != '[' {
		return json.Unmarshal(data, (*[]int64)(n))
	}
	*n = make(numbers, 0, bytes.Count(cells, []byte(","))+1)
	for cell := range bytes.SplitSeq(cells, []byte(",")) {
		number, err := strconv.ParseInt(string(bytes.TrimSpace(cell)), 10, 64)
		if err != nil {
			return err
		}
		*n = append(*n, number)
	}
	return nil
}
