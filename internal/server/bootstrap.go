package server

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	berthclient "github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/durable"
	"github.com/berth-run/berth/internal/store"
)

// ensureProjects creates main and those that server.yml lists.
func (d *daemon) ensureProjects(ctx context.Context) error {
	for _, name := range append([]string{control.MainProject}, slices.Sorted(maps.Keys(d.file.Backends))...) {
		if err := d.store.EnsureProject(ctx, name); err != nil {
			return fmt.Errorf("create the project %s: %w", name, err)
		}
	}
	return nil
}

// ensureAdmin leaves a working admin token in the data folder, for berth and for the next start.
func (d *daemon) ensureAdmin(ctx context.Context) error {
	if !d.flags.Roles.Web {
		return nil
	}
	users, err := d.store.Users(ctx)
	if err != nil {
		return err
	}
	d.firstStart = len(users) == 0

	path := d.dir.Path("admin-token")
	text, _ := os.ReadFile(path) // without it there is a new token
	previous := strings.TrimSpace(string(text))
	if d.adminToken, err = d.workingToken(ctx, previous); err != nil {
		return fmt.Errorf("set up the admin: %w", err)
	}
	// client.yml comes first, since its entry is recognised by the previous token.
	if err := d.writeClientConfig(previous); err != nil {
		d.log.Warn("client.yml was not updated", "error", err, "token_file", path)
	}
	if d.adminToken == previous {
		return nil
	}
	return durable.WriteFile(path, []byte(d.adminToken+"\n"))
}

func (d *daemon) workingToken(ctx context.Context, previous string) (string, error) {
	if token := d.flags.AdminToken; token != "" {
		return token, d.store.EnsureAdmin(ctx, token)
	}
	if bearer, err := d.store.Authenticate(ctx, previous); err == nil && bearer.Admin {
		return previous, nil
	}
	// Replicas cannot see each other's data folders, so each gets a token that revokes no other.
	if d.flags.DatabaseURL != "" && d.flags.Temporal.Address != "" {
		if admin, err := d.store.User(ctx, store.AdminUser); err == nil && admin.Admin {
			token := store.MintToken(store.AdminUser, store.TokenAPI, "berthd", 0)
			return token.Text, d.store.CreateToken(ctx, store.AdminUser, token)
		}
	}
	token := store.GenerateToken()
	return token, d.store.EnsureAdmin(ctx, token)
}

// writeClientConfig spares an entry that leads elsewhere: ~/.berth is also where a user keeps other servers.
func (d *daemon) writeClientConfig(previousToken string) error {
	address := d.localURL
	if d.tls != nil {
		address = d.publicURL() // the name in the certificate
	}
	return berthclient.UpdateConfig(d.dir.Path(berthclient.ConfigFile), func(config *berthclient.Config) error {
		if entry, ok := config.Find(control.MainProject); ok && entry.URL != address && entry.Token != previousToken && entry.Token != d.adminToken {
			return fmt.Errorf("its project %s is on another server, %s", control.MainProject, entry.URL)
		}
		config.Put(berthclient.Entry{Name: control.MainProject, URL: address, Token: d.adminToken})
		return nil
	})
}

// greet does --apply, and prints a link that signs the admin in. A service's later starts print
// none, lest whoever reads its journal become the admin.
func (d *daemon) greet(ctx context.Context) {
	if !d.flags.Roles.Web {
		return
	}
	if d.firstStart || d.flags.Apply != "" || term.IsTerminal(int(os.Stdout.Fd())) {
		link, err := d.store.SignInLink(ctx, d.adminToken)
		if err == nil {
			printf(os.Stdout, "\nSign in as the admin (the link works once, for %.0f minutes):\n  %s%s\n\n", store.LinkLifetime.Minutes(), d.publicURL(), link.Path)
		} else if ctx.Err() == nil {
			d.log.Error("make a sign-in link", "error", err)
		}
	}
	if d.flags.Apply != "" {
		d.apply(ctx)
		if ctx.Err() == nil {
			printf(os.Stdout, "\nBerth is serving at %s. Ctrl-C stops it.\n", d.publicURL())
		}
	}
}
