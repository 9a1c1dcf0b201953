package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// A run is private if it uses a personal secret, or takes a private run as inputs. Only its owner may enter it, update it or
// read its outputs. That follows from its configuration while it is active, and is recorded for good once a job has had either.

// IsPrivate reports whether a run is private. A sweep and its points are so together.
func (s *Store) IsPrivate(ctx context.Context, run Run) (bool, error) {
	return s.isPrivate(ctx, run, map[string]bool{})
}

// isPrivate looks at each run once, however many ways lead to it through inputs.
func (s *Store) isPrivate(ctx context.Context, run Run, seen map[string]bool) (private bool, err error) {
	if seen[run.ID] {
		return false, nil
	}
	seen[run.ID] = true
	err = s.get(ctx, &private, `SELECT EXISTS (SELECT 1 FROM private_runs WHERE run_id = ?)`, cmp.Or(run.SweepID, run.ID))
	if err != nil || private || run.FinishedAt != 0 {
		return private, err
	}
	if private, err = s.refersToPersonalSecret(ctx, run); err != nil || private {
		return private, err
	}
	inputs, err := s.inputRuns(ctx, run)
	for i := 0; err == nil && !private && i < len(inputs); i++ {
		if inputs[i].User == run.User { // it would be refused another's
			private, err = s.isPrivate(ctx, inputs[i], seen)
		}
	}
	return private, err
}

// refersToPersonalSecret goes by every revision that can still start a job.
func (s *Store) refersToPersonalSecret(ctx context.Context, run Run) (bool, error) {
	personal, err := s.personalSecretsOf(ctx, run)
	if err != nil || len(personal) == 0 {
		return false, err
	}
	var rows []revisionRow
	err = s.list(ctx, &rows, `SELECT revision, generation, sealed_config FROM run_revisions WHERE run_id = ?
		AND (revision >= ? OR revision IN (SELECT revision FROM jobs WHERE run_id = ? AND finished_at = 0))`, run.ID, run.Revision, run.ID)
	for _, row := range rows {
		revision, err := s.openRevision(run.ID, row)
		if err != nil || refersToAny(revision.Config, personal) {
			return err == nil, err
		}
	}
	return false, err
}

func refersToAny(config *spec.Run, secrets map[string]string) bool {
	return slices.ContainsFunc(config.SecretNames(), func(name string) bool { _, found := secrets[name]; return found })
}

func (s *Store) inputRuns(ctx context.Context, run Run) ([]Run, error) {
	var runs []Run
	err := s.list(ctx, &runs, `SELECT `+listedRunColumns+` FROM runs WHERE id IN (SELECT target_id FROM dependencies WHERE run_id = ? AND is_input)
		ORDER BY number`, cmp.Or(run.SweepID, run.ID))
	return runs, err
}

// isOwners reports whether a run does only what its owner wrote, who still exists. A later user of that name is somebody else.
func (s *Store) isOwners(ctx context.Context, run Run) (owners bool, err error) {
	err = s.get(ctx, &owners, `SELECT EXISTS (SELECT 1 FROM users WHERE name = ? AND created_at <= ?)
		AND NOT EXISTS (SELECT 1 FROM taken_over_runs WHERE run_id IN (?, ?))`, run.User, run.SubmittedAt, run.ID, run.SweepID)
	return owners, err
}

func (s *Store) personalSecretsOf(ctx context.Context, run Run) (map[string]string, error) {
	// In this order, a user who is replaced meanwhile gives the run nothing.
	personal, err := s.PersonalSecrets(ctx, run.Project, run.User)
	if err != nil || len(personal) == 0 {
		return nil, err
	}
	if owners, err := s.isOwners(ctx, run); err != nil || !owners {
		return nil, err
	}
	return personal, nil
}

func (s *Store) markPrivate(ctx context.Context, run Run) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO private_runs (run_id) VALUES (?) ON CONFLICT DO NOTHING`, cmp.Or(run.SweepID, run.ID))
	})
}

// HandOutSecrets returns the secrets that a configuration of a run may read. If it refers to a personal one, the run is private for good.
func (s *Store) HandOutSecrets(ctx context.Context, run Run, config *spec.Run) (map[string]string, error) {
	if len(config.SecretNames()) == 0 {
		return nil, nil
	}
	secrets, err := s.Secrets(ctx, run.Project)
	if err != nil {
		return nil, err
	}
	personal, err := s.personalSecretsOf(ctx, run)
	if err != nil || !refersToAny(config, personal) {
		return secrets, err
	}
	maps.Copy(secrets, personal)
	return secrets, s.markPrivate(ctx, run)
}

// HandOutInputs comes before a job gets its run's inputs. It refuses another's private run, which may not have been so at
// submission. With one of its owner's, the run is private for good.
func (s *Store) HandOutInputs(ctx context.Context, run Run) error {
	inputs, err := s.inputRuns(ctx, run)
	if err != nil {
		return err
	}
	anyPrivate := false
	for _, input := range inputs {
		private, err := s.IsPrivate(ctx, input)
		if err != nil {
			return err
		} else if !private {
			continue
		}
		both := run
		both.SubmittedAt = min(run.SubmittedAt, input.SubmittedAt) // its owner must have been there for both
		if owners, err := s.isOwners(ctx, both); err != nil || !owners || input.User != run.User {
			return cmp.Or(err, PrivateRun(input, "take it as inputs"))
		}
		anyPrivate = true
	}
	if !anyPrivate {
		return nil
	}
	return s.markPrivate(ctx, run)
}

// PrivateRun is the refusal of an action that only a private run's owner may do.
func PrivateRun(run Run, action string) error {
	return refusal.New(refusal.Forbidden, "run %s uses a personal secret, or the outputs of a run that does: only %s, who submitted it, may %s", run.Name, run.User, action)
}

// BeforeUpdate comes before a run that the updater may enter gets a new configuration. Nobody may get at a personal secret by
// putting commands in its owner's run, now or before the secret is made. So another's update cuts the run off from them.
func (s *Store) BeforeUpdate(ctx context.Context, run Run, config *spec.Run, byOwner bool) error {
	personal, err := s.PersonalSecrets(ctx, run.Project, run.User)
	if err != nil {
		return err
	}
	switch refers := refersToAny(config, personal); {
	case refers && byOwner:
		if owners, err := s.isOwners(ctx, run); err != nil || owners {
			return err
		}
		return refusal.New(refusal.Conflict, "somebody else has updated %s, so it cannot use a personal secret: stop it, and submit it again", run.Name)
	case refers:
		return refusal.New(refusal.Forbidden, "the configuration refers to a personal secret of %s: only they may put that in run %s", run.User, run.Name)
	case byOwner:
		return nil
	}
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO taken_over_runs (run_id) VALUES (?) ON CONFLICT DO NOTHING`, run.ID)
	})
}
