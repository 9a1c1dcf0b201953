package api

import "fmt"

// The headers of a log's reply. They say which job it comes from and at which byte it starts, so that a reader can resume.
const (
	HeaderLogReplica = "Berth-Replica"
	HeaderLogAttempt = "Berth-Attempt"
	HeaderLogOffset  = "Berth-Offset"
)

// The headers of a log's reply that a reader needs to get past a gap, which is output that was dropped or has expired.
const (
	// HeaderLogSkipped is the length of the gap that ends at HeaderLogOffset, if the reader asked to start in one.
	HeaderLogSkipped = "Berth-Skipped"
	// HeaderLogSize is how much the job had written when the reply began, and HeaderLogEnded whether that was all.
	HeaderLogSize  = "Berth-Size"
	HeaderLogEnded = "Berth-Ended"
)

// GapNotice is what a person is shown in place of a gap. Only expiry leaves one at the end of a log.
func GapNotice(bytes int64, atEnd bool) string {
	if atEnd {
		return fmt.Sprintf("[berth: %d bytes of this log have expired]\n", bytes)
	}
	return fmt.Sprintf("\n[berth: %d bytes were dropped here, to keep this log under the server's limit]\n", bytes)
}
