// Package submission has the rules for a configuration that is submitted: what is refused, and which changes need a restart.
package submission

import (
	"context"
	"strings"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckRun refuses a run that is valid by itself but could never start in the project.
func CheckRun(ctx context.Context, db *store.Store, project string, run *spec.Run) error {
	if err := CheckFleetNames(project, run); err != nil {
		return err
	}
	if err := CheckSecrets(ctx, db, project, run.SecretNames()); err != nil {
		return err
	}
	return CheckUploads(ctx, db, project, run)
}

// CheckUploads refuses a run whose files are not on the server.
func CheckUploads(ctx context.Context, db *store.Store, project string, run *spec.Run) error {
	for _, file := range run.Files {
		if err := checkUpload(ctx, db, project, file.Upload, file.LocalPath); err != nil {
			return err
		}
	}
	for _, repo := range run.Repos {
		if err := checkUpload(ctx, db, project, repo.Upload, repo.LocalPath); err != nil {
			return err
		}
	}
	return nil
}

// CheckFleetNames refuses a run that names a fleet of another project.
func CheckFleetNames(project string, run *spec.Run) error {
	fleets := append([]string(nil), run.Fleets...)
	for _, selector := range run.Instances {
		fleets = append(fleets, selector.Fleet)
	}
	for _, fleet := range fleets {
		if owner, _, qualified := strings.Cut(fleet, "/"); qualified && owner != project {
			return refusal.New(refusal.Invalid, "fleet %s: using the fleets of another project is not supported", fleet)
		}
	}
	return nil
}

// CheckSecrets refuses the name of a secret that the project lacks.
func CheckSecrets(ctx context.Context, db *store.Store, project string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	secrets, err := db.Secrets(ctx, project)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, found := secrets[name]; !found {
			return refusal.New(refusal.Invalid, "project %s has no secret %s: add it with `berth secret set %s`", project, name, name)
		}
	}
	return nil
}

func checkUpload(ctx context.Context, db *store.Store, project, hash, path string) error {
	if hash == "" {
		return nil
	}
	found, err := db.KeepUpload(ctx, project, hash)
	if err != nil || found {
		return err
	}
	return refusal.New(refusal.Invalid, "the upload of %s is not on the server: submit the run again with `berth apply`", path)
}
