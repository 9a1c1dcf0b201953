package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/client"
)

func (a *app) tunnelCommand() *cobra.Command {
	var job client.JobAddress
	var server string
	cmd := command("tunnel RUN", "Carry ssh's connection to a job, as its ProxyCommand", func(ctx context.Context, args []string) error {
		if server != "" {
			if other := a.getenv("BERTH_URL"); other != "" && !client.SameServer(other, server) {
				a.Environ = append(a.Environ, "BERTH_TOKEN=") // it is that other server's
			}
			a.Environ = append(a.Environ, "BERTH_URL="+server)
		}
		job.Run = args[0]
		return a.tunnel(ctx, job)
	})
	cmd.ValidArgsFunction = a.completeRuns("active")
	cmd.Flags().StringVar(&server, "url", "", "the server's `URL`, in place of BERTH_URL")
	jobFlags(cmd, &job)
	return cmd
}

func (a *app) tunnel(ctx context.Context, job client.JobAddress) error {
	if _, ok := terminal(a.Stdin); ok {
		return usagef("tunnel is for ssh to run; for a shell, use `berth exec %s`", job.Run)
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	// Ctrl-C reaches ssh's whole process group, and is for ssh to act on.
	_, release := a.catchInterrupts()
	defer release()
	tunnel, err := c.Tunnel(ctx, job)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(tunnel, a.Stdin)
		_ = tunnel.Close()
	}()
	_, _ = io.Copy(a.Stdout, tunnel) // ssh itself says if the end came too soon
	return nil
}
