package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/shellword"
)

func (a *app) temporalCommand() *cobra.Command {
	env := view(a, "env", "Print the variables with which workers and the temporal CLI connect",
		func(ctx context.Context, c *client.Client, _ []string) (api.TemporalEnv, error) {
			return c.TemporalEnv(ctx)
		}, drawTemporalEnv)
	env.Example = "  eval \"$(berth temporal env)\"\n  temporal workflow list"
	return group("temporal", "Reach the Temporal cluster behind Berth", env)
}

// drawTemporalEnv writes a shell script. It unsets what is empty, so that nothing is left over from another server.
func drawTemporalEnv(p *page, env api.TemporalEnv) {
	for _, variable := range [][2]string{
		{"TEMPORAL_ADDRESS", env.Address},
		{"TEMPORAL_NAMESPACE", env.Namespace},
		{"TEMPORAL_API_KEY", env.APIKey},
		{"TEMPORAL_TLS", strconv.FormatBool(env.TLS)},
		{"TEMPORAL_TLS_SERVER_NAME", env.ServerName},
		{"TEMPORAL_TLS_SERVER_CA_CERT_DATA", env.CACert},
		{"TEMPORAL_TLS_CLIENT_CERT_DATA", env.ClientCert},
		{"TEMPORAL_TLS_CLIENT_KEY_DATA", env.ClientKey},
	} {
		if name, value := variable[0], variable[1]; value == "" {
			p.linef("unset %s", name)
		} else {
			p.linef("export %s=%s", name, shellword.Quote(value))
		}
	}
}
