package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/sleep"
)

// redrawEvery is how often --watch asks again.
const redrawEvery = time.Second

// fetcher gets a command's data.
type fetcher[T any] func(ctx context.Context, c *client.Client, args []string) (T, error)

// view makes a command that draws data for a person, or prints it with --json.
func view[T any](a *app, use, short string, fetch fetcher[T], draw func(*page, T)) *cobra.Command {
	var asJSON bool
	cmd := a.remote(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		data, err := fetch(ctx, c, args)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(a, data)
		}
		p := a.newPage()
		draw(p, data)
		return a.show(p)
	})
	jsonFlag(cmd, &asJSON)
	return cmd
}

// liveView is a view that also takes --watch.
func liveView[T any](a *app, use, short string, fetch fetcher[T], draw func(*page, T)) *cobra.Command {
	cmd := view(a, use, short, fetch, draw)
	once := cmd.RunE
	watch := cmd.Flags().BoolP("watch", "w", false, "keep the table up to date, until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*watch {
			return once(cmd, args)
		}
		if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
			return usagef("--watch draws a table, so it cannot go with --json")
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		return a.watch(cmd.Context(), func(p *page) error {
			data, err := fetch(cmd.Context(), c, args)
			if err == nil {
				draw(p, data)
			}
			return err
		})
	}
	return cmd
}

// watch shows a page whenever it differs. Once the server has answered, an outage is shown in its place.
func (a *app) watch(ctx context.Context, draw func(*page) error) error {
	for shown := ""; ; {
		p := a.newPage()
		switch err := draw(p); {
		case ctx.Err() != nil:
			return nil
		case err != nil && (shown == "" || !client.Transient(err)):
			return err
		case err != nil:
			p.notef("%s", err)
		}
		if frame := p.text.String() + strings.Join(append(p.notes, ""), "\n"); frame != shown {
			if _, err := io.WriteString(a.Stdout, a.redraw(frame)); err != nil {
				return err
			}
			shown = frame
		}
		if sleep.For(ctx, redrawEvery) != nil {
			return nil
		}
	}
}

// redraw returns what replaces a terminal's screen with a frame, cut to fit. Elsewhere frames follow each other.
func (a *app) redraw(frame string) string {
	fd, ok := terminal(a.Stdout)
	if !ok {
		return frame + "\n"
	}
	const home, noWrap, wrap, clearLine, clearBelow = "\x1b[H", "\x1b[?7l", "\x1b[?7h", "\x1b[K", "\x1b[J"
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if _, height, err := term.GetSize(fd); err == nil && height > 2 && len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("… and %d more lines", len(lines)-height+2))
	}
	return home + noWrap + strings.Join(lines, clearLine+"\n") + clearLine + "\n" + clearBelow + wrap
}
