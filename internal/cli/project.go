package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) projectCommand() *cobra.Command {
	create := view(a, "create NAME", "Create a project on the server",
		func(ctx context.Context, c *client.Client, args []string) (api.Project, error) {
			return c.CreateProject(ctx, args[0])
		},
		func(p *page, project api.Project) {
			p.linef("Created %[1]s. Use it with --project %[1]s, or `berth project set-default %[1]s`.", project.Name)
		})
	destroy := a.removal("destroy NAME", "Delete from the server a project that was never used",
		"Delete the project %s from the server?", "Deleted the project %s.", (*client.Client).DeleteProject)
	cmd := group("project", "Choose, create and share projects",
		a.projectListCommand(), a.projectAddCommand(), a.projectDeleteCommand(), a.projectDefaultCommand(), create, destroy, a.memberCommand())
	cmd.Aliases = []string{"projects"}
	return cmd
}

func (a *app) updateConfig(change func(*client.Config) error) error {
	path, err := client.ConfigPath(a.getenv)
	if err != nil {
		return err
	}
	return client.UpdateConfig(path, change)
}

func (a *app) loadConfig() (client.Config, error) {
	path, err := client.ConfigPath(a.getenv)
	if err != nil {
		return client.Config{}, err
	}
	return client.LoadConfig(path)
}

// savedProject is an entry of client.yml without its token.
type savedProject struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Default bool   `json:"default"`
}

func (a *app) projectListCommand() *cobra.Command {
	var asJSON bool
	cmd := command("list", "List the projects in client.yml; `berth whoami` lists yours on the server", func(context.Context, []string) error {
		config, err := a.loadConfig()
		if err != nil {
			return err
		}
		saved, t := api.List[savedProject]{Items: []savedProject{}}, newTable("NAME", "URL", "DEFAULT")
		for _, entry := range config.Projects {
			saved.Items = append(saved.Items, savedProject{entry.Name, entry.URL, entry == config.Default()})
			t.add(entry.Name, entry.URL, onlyIf(entry == config.Default(), "yes"))
		}
		if asJSON {
			return printJSON(a, saved)
		}
		p := a.newPage()
		p.tableOr(t, "No projects are saved. Add one with `berth project add --name NAME --url URL`.")
		return a.show(p)
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) projectAddCommand() *cobra.Command {
	var entry client.Entry
	var keepDefault bool
	cmd := command("add [NAME]", "Save a project's server and your token in client.yml", func(ctx context.Context, args []string) (err error) {
		if entry.Name = nameArgument(args, entry.Name); entry.Name == "" || entry.URL == "" {
			return usagef("a name and an address are needed: berth project add --name NAME --url URL")
		}
		if entry.URL, err = client.CleanURL(entry.URL); err != nil {
			return err
		}
		if entry.Token == "" {
			if entry.Token, err = a.readHidden(ctx, "Token:"); err != nil {
				return err
			}
		}
		entry.Token, entry.Default = strings.TrimSpace(entry.Token), entry.Default && !keepDefault
		return a.saveProject(ctx, entry)
	})
	cmd.Flags().StringVar(&entry.Name, "name", "", "the project's `NAME`")
	cmd.Flags().StringVar(&entry.URL, "url", "", "the server's `URL`")
	cmd.Flags().StringVar(&entry.Token, "token", "", "your `TOKEN` (default from a hidden prompt, or stdin)")
	cmd.Flags().BoolVarP(&entry.Default, "yes", "y", false, "make it the default, as the first project is anyway")
	cmd.Flags().BoolVarP(&keepDefault, "no", "n", false, "leave the default as it is")
	return cmd
}

// nameArgument takes a name either by itself or, as dstack does, after --name.
func nameArgument(args []string, flag string) string { return cmp.Or(strings.Join(args, ""), flag) }

// saveProject saves only what the server accepts.
func (a *app) saveProject(ctx context.Context, entry client.Entry) error {
	me, err := client.New(entry, a.Transport).Whoami(ctx)
	if err != nil {
		return err
	}
	var mine []string
	for _, project := range me.Projects {
		mine = append(mine, project.Name)
	}
	if !slices.Contains(mine, entry.Name) {
		return fmt.Errorf("%[1]s is in no project named %[2]s at %[3]s, but in: %[4]s. An admin adds them with `berth project member add %[1]s --project %[2]s`",
			me.User, entry.Name, entry.URL, cmp.Or(brief(mine, 20), "none"))
	}
	var isDefault bool
	err = a.updateConfig(func(config *client.Config) error {
		config.Put(entry)
		isDefault = config.Default().Name == entry.Name
		return nil
	})
	if err == nil {
		a.printf("Saved %s, where you are %s.%s", entry.Name, me.User,
			onlyIf(!isDefault, " Make it the default with `berth project set-default "+entry.Name+"`."))
	}
	return err
}

func (a *app) projectDeleteCommand() *cobra.Command {
	var name string
	var yes bool
	cmd := command("delete [NAME]", "Forget a project in client.yml; the server keeps it", func(ctx context.Context, args []string) error {
		if name = nameArgument(args, name); name == "" {
			return usagef("NAME is missing: berth project delete NAME")
		}
		if err := a.confirm(ctx, yes, "Forget "+name+" and its token?"); err != nil {
			return err
		}
		err := a.updateConfig(func(config *client.Config) error {
			if !config.Remove(name) {
				return fmt.Errorf("client.yml has no project %s; `berth project list` shows those it has", name)
			}
			return nil
		})
		if err == nil {
			a.printf("Forgot %s.", name)
		}
		return err
	})
	cmd.ValidArgsFunction = a.completeProjects
	cmd.Flags().StringVar(&name, "name", "", "the project's `NAME`")
	yesFlag(cmd, &yes)
	return cmd
}

func (a *app) projectDefaultCommand() *cobra.Command {
	cmd := command("set-default NAME", "Choose the project that commands use", func(ctx context.Context, args []string) error {
		config, err := a.loadConfig()
		if err != nil {
			return err
		}
		if _, saved := config.Find(args[0]); !saved {
			entry, err := client.Locate(args[0], a.getenv)
			if err != nil {
				return err
			}
			entry.Default = true
			return a.saveProject(ctx, entry)
		}
		if err := a.updateConfig(func(config *client.Config) error { config.SetDefault(args[0]); return nil }); err != nil {
			return err
		}
		a.printf("%s is the default.", args[0])
		return nil
	})
	cmd.ValidArgsFunction = a.completeProjects
	return cmd
}
