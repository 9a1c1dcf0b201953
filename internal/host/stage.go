package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
)

// Staged is a folder of a job that is filled before it starts.
type Staged string

const (
	// StagedInputs is BERTH_INPUTS.
	StagedInputs Staged = "share/inputs"
	// StagedCheckpoint has one file or folder, CheckpointRoot, which is put at the job's Checkpoint.
	StagedCheckpoint Staged = "share/files/checkpoint"

	// CheckpointRoot is the top of the tar for StagedCheckpoint.
	CheckpointRoot = archiveRoot
)

// Stage unpacks the tar that write makes, unless the host has all of it already or the job is past needing it.
// It returns write's error as it is, and ErrStartFailed if the host cannot take the files.
func (h *Host) Stage(ctx context.Context, jobID string, folder Staged, write func(io.Writer) error) error {
	if err := checkIDs(jobID); err != nil {
		return err
	}
	choose := "job " + jobID + `; to=$d/` + string(folder) + ` partial=$d/partial-` + rand.Text() + "\n"
	got, err := h.call(ctx, choose+`[ -s "$record" ] || [ -d "$to" ] || say lacks`)
	if _, lacks := got.first("lacks"); err != nil || !lacks {
		return err
	}
	// The state folder keeps other users out; chmod lets a container's user in.
	finish := `{ [ -d "$to" ] || mv "$partial" "$to"; } 2>&1`
	if folder == StagedInputs {
		finish = `chmod -R a+rX "$partial" 2>&1 && ` + finish
	}
	err = h.send(ctx, choose+`mkdir -p "$partial" "${to%/*}" 2>&1 && tar -xof - -C "$partial" 2>&1`, write)
	if err == nil {
		_, err = h.call(ctx, choose+finish)
	}
	if err != nil {
		_, _ = h.call(ctx, choose+`rm -rf "$partial"`) // or else it goes with the job's folder
	}
	return asStartFailure(err)
}

// send runs a command whose input is what write makes. The command cannot tell whether that is whole.
func (h *Host) send(ctx context.Context, command string, write func(io.Writer) error) error {
	// The end of input ends the command, so this shell serves for nothing else.
	s, err := h.newShell(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	// Input that the command leaves must not reach the shell.
	if _, err := s.call(ctx, "say done 0\n"+command+"\nset -- $?; cat >/dev/null; [ $1 = 0 ]"); err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() {
		written <- write(shellInput{s.channel.stdin})
		_ = s.channel.stdin.Close()
	}()
	_, err = s.collect(ctx)
	select {
	case failed := <-written: // which explains a command that found its input cut short
		if failed != nil {
			return failed
		}
	default:
		return cmp.Or(err, errShellGone)
	}
	return err
}

// shellInput reports a failure to write as the loss of the shell.
type shellInput struct{ io.Writer }

func (w shellInput) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		err = errShellGone
	}
	return n, err
}
