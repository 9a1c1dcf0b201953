package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) resultsCommand() *cobra.Command {
	var query client.ResultsQuery
	var limit int
	var asCSV bool
	cmd := view(a, "results SWEEP", "Show each point's parameters beside its results",
		func(ctx context.Context, c *client.Client, args []string) (api.ResultsTable, error) {
			query.Sweep = args[0]
			return c.Results(ctx, query, limit)
		}, drawResults)
	asTable := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !asCSV {
			return asTable(cmd, args)
		}
		if cmd.Flags().Changed("json") || limit > 0 {
			return usagef("--csv is the whole table, so it cannot go with --json or -n")
		}
		query.Sweep = args[0]
		return a.printResultsCSV(cmd.Context(), query)
	}
	cmd.Example = "  berth results lr --sort loss -n 5\n  berth results lr --sort accuracy --reverse\n  berth results lr --csv > lr.csv"
	cmd.ValidArgsFunction = a.completeSweeps
	cmd.Flags().StringVar(&query.Sort, "sort", "", "order by this `KEY`, lowest first: a result, a parameter or index (default index)")
	_ = cmd.RegisterFlagCompletionFunc("sort", a.completeColumns)
	cmd.Flags().BoolVarP(&query.Descending, "reverse", "r", false, "highest first")
	countFlag(cmd, &limit, 0, "limit", "n", "show the first N (default all)")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

// printResultsCSV passes the server's CSV on as it is, except to a terminal, which would obey what a job put in it.
func (a *app) printResultsCSV(ctx context.Context, query client.ResultsQuery) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	if _, shown := terminal(a.Stdout); !shown {
		return c.CopyResultsCSV(ctx, a.Stdout, query)
	}
	var text strings.Builder
	if err := c.CopyResultsCSV(ctx, &text, query); err != nil {
		return err
	}
	_, err = io.WriteString(a.Stdout, plainLines(text.String()))
	return err
}

func drawResults(p *page, results api.ResultsTable) {
	t := newTable(slices.Concat([]string{"NAME", "STATUS"}, results.Params, results.Keys)...)
	for _, row := range results.Items {
		cells := []string{row.Name, string(row.Status)}
		for _, name := range results.Params {
			cells = append(cells, row.Params[name])
		}
		for _, key := range results.Keys {
			cells = append(cells, resultText(row.Results[key]))
		}
		t.addVerbatim(cells...)
	}
	p.tableOr(t, "No point has started.")
	if len(results.Items) < results.Total {
		p.notef("Shown %d of %d.", len(results.Items), results.Total)
	}
	if len(results.Items) > 0 && len(results.Keys) == 0 {
		p.notef("No point has results yet. A job writes them to $BERTH_RESULTS, as one JSON object.")
	}
}
