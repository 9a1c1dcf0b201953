package embedded

import (
	"fmt"
	"time"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/primitives/timestamp"
	"go.temporal.io/server/schema/sqlite"

	"github.com/berth-run/berth/internal/temporal/connect"
)

// historyRetention is how long a closed workflow can be inspected. Runs and logs are kept apart from it.
const historyRetention = 72 * time.Hour

// createNamespace does nothing if the namespace exists. Despite its package it works on PostgreSQL too.
func createNamespace(store *config.SQL, name string) error {
	namespace, err := sqlite.NewNamespaceConfig(clusterName, name, false, connect.SearchAttributes())
	if err == nil {
		namespace.Detail.Config.Retention = timestamp.DurationPtr(historyRetention)
		err = sqlite.CreateNamespaces(store, namespace)
	}
	if err != nil {
		return fmt.Errorf("create the namespace %q: %w", name, err)
	}
	return nil
}
