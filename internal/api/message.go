package api

import "time"

// MessageEvent is what a notification's message is about. Receivers should expect new ones.
type MessageEvent string

// The events of messages.
const (
	EventRunDone       MessageEvent = "run_done"
	EventRunFailed     MessageEvent = "run_failed"
	EventHostUnhealthy MessageEvent = "host_unhealthy"
	EventBudget        MessageEvent = "budget"
	// EventRunStopped is an end that is neither a success nor a failure. Only a run's own notify sends it.
	EventRunStopped MessageEvent = "run_stopped"
)

// MessageFormat is the form in which a notification's receiver takes messages.
type MessageFormat string

// The formats of messages.
const (
	FormatJSON  MessageFormat = "json"
	FormatSlack MessageFormat = "slack"
)

// HeaderMessageID has a message's ID, in either format.
const HeaderMessageID = "Berth-Message-Id"

// Message is the body of a notification in FormatJSON. It must have no key "text": if it were sent to Slack by
// mistake, Slack would show that unescaped.
type Message struct {
	// ID is the same each time that the message is sent.
	ID      string       `json:"id"`
	Event   MessageEvent `json:"event"`
	Time    time.Time    `json:"time"`
	Project string       `json:"project"`
	// Title and Detail are for people. Detail may hold anything that a job or a host has said.
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Link leads to the console.
	Link string       `json:"link,omitempty"`
	Run  *MessageRun  `json:"run,omitempty"`
	Host *MessageHost `json:"host,omitempty"`
	// Budget has no forecast.
	Budget *Budget `json:"budget,omitempty"`
}

// MessageRun is a run that has ended. Its fields are those of Run.
type MessageRun struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Type         string    `json:"type"`
	User         string    `json:"user"`
	Status       RunStatus `json:"status"`
	Reason       Reason    `json:"reason"`
	SubmittedAt  time.Time `json:"submitted_at"`
	StartedAt    time.Time `json:"started_at,omitzero"`
	FinishedAt   time.Time `json:"finished_at"`
	Sweep        *Sweep    `json:"sweep,omitempty"`
	Results      Results   `json:"results,omitempty"`
	OutputsError string    `json:"outputs_error,omitempty"`
}

// MessageHost is an instance that has gone bad.
type MessageHost struct {
	Fleet     string       `json:"fleet"`
	Instance  string       `json:"instance"`
	Kind      DowntimeKind `json:"kind"`
	BadBlocks []int        `json:"bad_blocks,omitempty"`
}
