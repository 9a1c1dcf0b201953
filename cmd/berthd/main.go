// Berthd is Berth's server: the API and pages, the worker, and an embedded Temporal server.
package main

import (
	"os"

	"github.com/berth-run/berth/internal/server"
)

func main() { os.Exit(server.Main()) }
