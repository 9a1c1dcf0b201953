package job

import (
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/wire"
)

func startFailed(why string) wire.Outcome {
	return wire.Outcome{Ending: wire.StartFailed, Message: "Could not start: " + strings.TrimPrefix(why, host.ErrStartFailed.Error()+": ")}
}

func (w *watch) outcomeOf(exit host.Exit) wire.Outcome {
	outcome := wire.Outcome{Ending: wire.Exited, Ran: !exit.NeverStarted, Message: "Exited with code " + strconv.Itoa(exit.Code)}
	if exit.Code >= 0 {
		outcome.ExitCode = &exit.Code
	}
	switch {
	case exit.Stopped && outcome.ExitCode == nil:
		outcome.Ending, outcome.Message = wire.Stopped, "Stopped"
	case exit.Stopped:
		outcome.Ending, outcome.Message = wire.Stopped, "Stopped, and exited with code "+strconv.Itoa(exit.Code)
	case exit.Vanished:
		outcome.Ending, outcome.Message = wire.Lost, w.instance.Name+" restarted, or the job's supervisor was killed"
	case exit.OutOfMemory:
		outcome.Message += ", after running out of its blocks' share of memory"
	case exit.NeverStarted:
		return startFailed(string(mask([]byte(exit.StartError), w.secrets())))
	}
	return outcome
}

func (w *watch) secrets() []string {
	if w.plan == nil {
		return nil
	}
	return w.plan.masks
}
