package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/server/common/log/tag"
	"go.temporal.io/server/service/history/shard"
	"golang.org/x/time/rate"
)

// logger passes the server's log to slog. The server calls much of its routine a warning, so only
// its errors show by default, and as warnings: it retries them all.
type logger struct {
	log     *slog.Logger
	errors  *rate.Limiter // an outage of the database yields hundreds a second
	stopped atomic.Bool
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log.With("component", "temporal-server"), errors: rate.NewLimiter(rate.Every(5*time.Second), 10)}
}

// silence hides the errors that the services report about each other as they shut down.
func (l *logger) silence() { l.stopped.Store(true) }

func (l *logger) Debug(string, ...tag.Tag)           {}
func (l *logger) Info(msg string, tags ...tag.Tag)   { l.write(slog.LevelDebug, msg, tags) }
func (l *logger) Warn(msg string, tags ...tag.Tag)   { l.write(slog.LevelDebug, msg, tags) }
func (l *logger) DPanic(msg string, tags ...tag.Tag) { l.Error(msg, tags...) }

func (l *logger) Error(msg string, tags ...tag.Tag) {
	level := slog.LevelDebug
	if !l.stopped.Load() && !slices.ContainsFunc(tags, isShardLoading) && l.errors.Allow() {
		level = slog.LevelWarn
	}
	l.write(level, msg, tags)
}

// isShardLoading recognises the queues' first look for tasks, which at a start may come too early.
func isShardLoading(t tag.Tag) bool {
	return t.Key() == "error" && fmt.Sprint(t.Value()) == shard.ErrShardStatusUnknown.Error()
}

func (l *logger) Panic(msg string, tags ...tag.Tag) {
	l.write(slog.LevelError, msg, tags)
	panic(msg)
}

func (l *logger) Fatal(msg string, tags ...tag.Tag) {
	l.write(slog.LevelError, msg, tags)
	os.Exit(1)
}

func (l *logger) write(level slog.Level, msg string, tags []tag.Tag) {
	ctx := context.Background()
	if !l.log.Enabled(ctx, level) {
		return
	}
	attrs := make([]slog.Attr, len(tags))
	for i, t := range tags {
		attrs[i] = slog.Any(t.Key(), t.Value())
	}
	l.log.LogAttrs(ctx, level, msg, attrs...)
}
