package wire

// VolumeWorkflow runs while a volume is being made, used or deleted. Whoever gives it work starts it.
const VolumeWorkflow = "Volume"

// VolumeID returns the ID of a volume's workflow.
func VolumeID(project, name, id string) string {
	return "volume/" + project + "/" + name + "/" + id[:8]
}

// VolumeInput starts a volume's workflow, and is the input of its activity.
type VolumeInput struct {
	ID string `json:"id"`
}

// ManageVolume creates, attaches, detaches and deletes a volume as its row calls for, until there is nothing left to do.
const ManageVolume Activity[VolumeInput, None] = "ManageVolume"
