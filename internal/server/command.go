// Package server is the berthd command. It wires the database, Temporal, the worker and the web server together.
package server

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/server/settings"
	"github.com/berth-run/berth/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs berthd until SIGINT or SIGTERM, and returns its exit code.
func Main() int {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	context.AfterFunc(ctx, restore) // a second signal ends the process at once

	var understood bool
	err := rootCommand(&understood).ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		printf(os.Stderr, "berthd: %s\n", line)
	}
	if !understood {
		printf(os.Stderr, "Run `berthd --help` for usage.\n")
		return exitUsage
	}
	return exitFailure
}

// rootCommand sets understood once the command line has passed every check.
func rootCommand(understood *bool) *cobra.Command {
	var flags settings.Flags
	root := &cobra.Command{
		Use:               "berthd",
		Long:              "berthd is Berth's server. Each flag is also a variable: --data-dir is BERTH_DATA_DIR.",
		Version:           version.String(),
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := settings.ReadEnv(command.Root().PersistentFlags(), os.Getenv); err != nil {
				return err
			}
			*understood = command.HasParent()
			return flags.ResolveDataDir(os.Getenv("HOME"))
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if err := settings.ReadEnv(command.Flags(), os.Getenv); err != nil {
				return err
			}
			if err := flags.Resolve(command.Flags()); err != nil {
				return err
			}
			*understood = true
			return serve(command.Context(), flags)
		},
	}
	flags.BindDataDir(root.PersistentFlags())
	flags.Bind(root.Flags())
	root.AddCommand(checkBackendsCommand(&flags))
	return root
}

// printf writes for a person to read. With nobody there, berthd serves on.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
