package storetest

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// SQL connects beside the store, for a test that looks at what is really stored.
func (d Database) SQL(t testing.TB) *sqlx.DB {
	t.Helper()
	driver, address := "sqlite", "file:"+d.Config.SQLitePath+"?_pragma=busy_timeout(10000)"
	if d.Config.PostgresURL != "" {
		driver, address = "postgres", d.Config.PostgresURL
	}
	db, err := sqlx.Open(driver, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Rows is a state of the tables, for tests of what reads them. A row without a project is in Project.
type Rows struct {
	Fleets    []store.Fleet
	Instances []store.Instance
	Runs      []store.Run
	Jobs      []store.Job
	Samples   []store.UsageSample
}

// Seed stores rows as they are, with times that no live system could be made to give. The database must have been opened.
func (d Database) Seed(t testing.TB, rows Rows) {
	t.Helper()
	db := d.SQL(t)
	tx, err := db.Beginx()
	require.NoError(t, err)
	for _, fleet := range rows.Fleets {
		fleet.Project, fleet.Kind = cmp.Or(fleet.Project, Project), cmp.Or(fleet.Kind, api.FleetSSH)
		fleet.Config, fleet.CreatedAt = cmp.Or(fleet.Config, `{"type":"fleet"}`), cmp.Or(fleet.CreatedAt, store.Now())
		insert(t, tx, "fleets", fleet)
	}
	for _, instance := range rows.Instances {
		instance.Project, instance.Name = cmp.Or(instance.Project, Project), cmp.Or(instance.Name, instance.ID)
		instance.Status, instance.CreatedAt = cmp.Or(instance.Status, api.InstanceReady), cmp.Or(instance.CreatedAt, store.Now())
		insert(t, tx, "instances", instance)
	}
	for _, run := range rows.Runs {
		insert(t, tx, "runs", completeRun(run), "number")
	}
	for _, job := range rows.Jobs {
		job.Attempt, job.Revision = cmp.Or(job.Attempt, 1), cmp.Or(job.Revision, 1)
		job.Status, job.CreatedAt = cmp.Or(job.Status, api.JobRunning), cmp.Or(job.CreatedAt, store.Now())
		insert(t, tx, "jobs", job)
	}
	for _, sample := range rows.Samples {
		insert(t, tx, "usage_samples", sample)
	}
	require.NoError(t, tx.Commit())
	require.NoError(t, db.Close())
}

func completeRun(run store.Run) store.Run {
	run.ID, run.Project, run.User = cmp.Or(run.ID, store.NewID()), cmp.Or(run.Project, Project), cmp.Or(run.User, store.AdminUser)
	run.Type, run.Status, run.Revision = cmp.Or(run.Type, spec.TypeTask), cmp.Or(run.Status, api.RunPending), cmp.Or(run.Revision, 1)
	run.Config = cmp.Or(run.Config, `{"type":"`+string(run.Type)+`","commands":["true"]}`)
	run.SubmittedAt = cmp.Or(run.SubmittedAt, store.Now())
	if run.Status.Final() {
		run.FinishedAt = cmp.Or(run.FinishedAt, store.Now())
	}
	return run
}

func insert[Row any](t testing.TB, tx *sqlx.Tx, table string, row Row, generated ...string) {
	t.Helper()
	var columns []string
	for field, value := range reflect.ValueOf(&row).Elem().Fields() {
		if field.Type == reflect.TypeFor[[]byte]() && value.IsNil() {
			value.SetBytes([]byte{0}) // nil would be NULL
		}
		if column := field.Tag.Get("db"); column != "" && column != "-" && !slices.Contains(generated, column) {
			columns = append(columns, column)
		}
	}
	_, err := tx.NamedExec("INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES (:"+strings.Join(columns, ", :")+")", row)
	require.NoError(t, err)
}
