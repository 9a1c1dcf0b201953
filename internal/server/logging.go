package server

import (
	"context"
	"log/slog"
	"os"

	"github.com/berth-run/berth/internal/server/settings"
)

func newLogger(flags settings.Flags) *slog.Logger {
	options := &slog.HandlerOptions{Level: flags.LogLevel}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if flags.LogFormat == settings.JSONLog {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	slog.SetLogLoggerLevel(slog.LevelDebug) // what libraries print through package log
	slog.SetDefault(log)
	return log
}

// sdkLogger is for Temporal's SDK, whose news of workers starting and stopping is of no interest.
func (d *daemon) sdkLogger() *slog.Logger {
	return slog.New(sdkHandler{Handler: d.log.Handler(), daemon: d})
}

type sdkHandler struct {
	slog.Handler
	daemon *daemon
}

// Enabled also hides the errors of the activities that a shutdown interrupts, which are all retried.
func (h sdkHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if level < slog.LevelWarn || h.daemon.stopping.Load() {
		level = slog.LevelDebug
	}
	return h.Handler.Enabled(ctx, level)
}

func (h sdkHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return sdkHandler{Handler: h.Handler.WithAttrs(attrs), daemon: h.daemon}
}
