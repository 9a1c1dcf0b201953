package backend

// State is where a machine is in its life. It is billed in every state but Gone.
type State string

// The states of a machine.
const (
	// Booting has no usable SSH address yet.
	Booting State = "booting"
	// Running has an SSH address, though sshd may not be listening yet.
	Running State = "running"
	// Reclaimed is a spot machine that the provider took back. It still has to be deleted.
	Reclaimed State = "reclaimed"
	// Failed will not run again. It still has to be deleted.
	Failed State = "failed"
	// Deleting is being destroyed.
	Deleting State = "deleting"
	// Gone no longer exists.
	Gone State = "gone"
)

// Machine is a rented machine as its provider describes it.
type Machine struct {
	// ID is the provider's.
	ID string `json:"id"`
	// Name is the one in the CreateRequest.
	Name   string `json:"name,omitempty"`
	Region string `json:"region,omitempty"`
	Zone   string `json:"zone,omitempty"`
	State  State  `json:"state"`
	// Interrupted marks a Deleting or Gone machine that the provider itself took back.
	Interrupted bool `json:"interrupted,omitempty"`

	SSHHost string `json:"ssh_host,omitempty"`
	SSHPort int    `json:"ssh_port,omitempty"`
	SSHUser string `json:"ssh_user,omitempty"`
	// InternalIP is where the other machines of its cluster reach it.
	InternalIP string `json:"internal_ip,omitempty"`

	// Price is dollars an hour, or zero where the provider does not say.
	Price float64 `json:"price,omitempty"`
	// Message is the provider's word on progress or failure.
	Message string `json:"message,omitempty"`
}

// Ref addresses the machine.
func (m Machine) Ref() Ref { return Ref{ID: m.ID, Region: m.Region} }
