package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/server/settings"
	"github.com/berth-run/berth/internal/version"
)

func checkBackendsCommand(flags *settings.Flags) *cobra.Command {
	var rent bool // on purpose not also a variable, since it spends money
	command := &cobra.Command{
		Use:   "check-backends [BACKEND...]",
		Short: "Try the credentials and offers of the backends in server.yml",
		RunE: func(command *cobra.Command, names []string) error {
			return checkBackends(command.Context(), flags.DataDir, names, rent, command.OutOrStdout())
		},
	}
	command.Flags().BoolVar(&rent, "rent", false, "also rent cheap machines from each (on demand, spot and with a volume), log in and delete them; this costs money")
	return command
}

// checkBackends only reads the data folder, and so works beside a running berthd.
func checkBackends(ctx context.Context, dataDir string, names []string, rent bool, out io.Writer) error {
	file, err := settings.LoadFile(dataDir)
	if err != nil {
		return err
	}
	if err := requireBackends(file, names); err != nil {
		return fmt.Errorf("%s %w", filepath.Join(dataDir, settings.FileName), err)
	}
	printf(out, "Berth %s. This report holds no credentials, account numbers or addresses.\n", version.String())
	checked, failed := 0, 0
	for _, project := range slices.Sorted(maps.Keys(file.Backends)) {
		printf(out, "Project %s\n", project)
		for _, config := range file.Backends[project] {
			if len(names) > 0 && !slices.Contains(names, config.BackendName()) {
				continue
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			checked++
			if err := cloud.Check(ctx, config, rent, out); err != nil {
				failed++
				printf(out, "%s: FAILED: %v\n", config.BackendName(), err)
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d backends failed", failed, checked)
	}
	return nil
}

func requireBackends(file settings.File, names []string) error {
	listed := map[string]bool{}
	for _, configs := range file.Backends {
		for _, config := range configs {
			listed[config.BackendName()] = true
		}
	}
	if len(listed) == 0 {
		return errors.New("lists no backends")
	}
	for _, name := range names {
		if !listed[name] {
			return fmt.Errorf("lists no backend %q", name)
		}
	}
	return nil
}
