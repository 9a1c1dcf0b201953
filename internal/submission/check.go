// Package submission has the rules for a configuration that is submitted: what is refused, and which changes need a restart.
package submission

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckRun refuses a user's run that is valid by itself but could never start in the project.
func CheckRun(ctx context.Context, p *plant.Plant, project, user string, run *spec.Run) error {
	if err := CheckFleetNames(ctx, p.Store, project, run); err != nil {
		return err
	}
	if err := CheckNeeds(ctx, p, project, user, run); err != nil {
		return err
	}
	return CheckUploads(ctx, p.Store, project, run)
}

// CheckNeeds refuses a run that needs a secret, a volume, a notification or a store for files which the project lacks.
func CheckNeeds(ctx context.Context, p *plant.Plant, project, user string, run *spec.Run) error {
	if err := cmp.Or(p.Artifacts.Check(run), checkSecrets(ctx, p.Store, project, user, run.SecretNames()), CheckVolumes(ctx, p.Store, project, run)); err != nil || run.Notify == "" {
		return err
	}
	return p.Store.CheckNotification(ctx, project, run.Notify)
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

// CheckFleetNames refuses a run that names a fleet of another project, unless their pool shares it.
func CheckFleetNames(ctx context.Context, db *store.Store, project string, run *spec.Run) error {
	fleets := slices.Clone(run.Fleets)
	for _, selector := range run.Instances {
		fleets = append(fleets, selector.Fleet)
	}
	for _, fleet := range fleets {
		if owner, _ := placement.SplitFleet(fleet); owner == "" || owner == project {
			continue
		}
		rules, err := db.ProjectRules(ctx, project)
		if err != nil {
			return err
		}
		if rules.InPool() == nil || !slices.Contains(rules.PoolConfig.V.Fleets, fleet) {
			return refusal.New(refusal.Invalid, "fleet %s is another project's, and no pool shares it with %s", fleet, project)
		}
	}
	return nil
}

// checkSecrets refuses the name of a secret that neither the project nor the user has. A fleet has no user.
func checkSecrets(ctx context.Context, db *store.Store, project, user string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	secrets, err := db.SecretsOf(ctx, project, user)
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
