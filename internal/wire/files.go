package wire

// CollectFiles saves the checkpoints and outputs of a run's ended jobs, or records why it could not. It is safe to repeat.
const CollectFiles Activity[CollectOrder, None] = "CollectFiles"

// CollectOrder is the input of CollectFiles.
type CollectOrder struct {
	RunID   string `json:"run_id"`
	Attempt int    `json:"attempt"`
	// Last says that no further attempt is waiting for it.
	Last bool `json:"last,omitempty"`
	// Aborted gives up at once.
	Aborted bool `json:"aborted,omitempty"`
}
