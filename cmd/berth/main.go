// Command berth is Berth's command-line client.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/berth-run/berth/internal/cli"
)

func main() {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Process{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ(), Interrupts: interrupts,
	}))
}
