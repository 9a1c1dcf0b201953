package api

// The two layouts in which a message may give a time, in UTC. The CLI and the console find them there and show local time.
const (
	DateInMessage = "2 Jan 2006 at 15:04 UTC"
	// ClockInMessage is only for a time near the present.
	ClockInMessage = "15:04:05 UTC"
)
