package app

import (
	"cmp"
	"context"
	"io"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
)

// KeepUpload refuses with NotFound unless an archive is stored. If it is, it stays for the run that is about to name it.
func (p *Project) KeepUpload(ctx context.Context, hash string) error {
	if err := cmp.Or(p.Need(api.RoleUser, "upload files"), uploadHash.check(hash)); err != nil {
		return err
	}
	found, err := p.store.KeepUpload(ctx, p.name, hash)
	if err == nil && !found {
		return refusal.New(refusal.NotFound, "upload %s is not stored", hash)
	}
	return err
}

// Upload stores an archive under its SHA-256. The caller bounds the body.
func (p *Project) Upload(ctx context.Context, hash string, body io.Reader) (api.Upload, error) {
	if err := cmp.Or(p.Need(api.RoleUser, "upload files"), uploadHash.check(hash)); err != nil {
		return api.Upload{}, err
	}
	size, err := p.store.PutUpload(ctx, p.name, hash, body, checkArchive)
	return api.Upload{SHA256: hash, Size: size}, err
}

// checkArchive tells a bad archive, which is the sender's fault, from a database that failed to read it back.
func checkArchive(stored io.Reader) error {
	reader := &failureKeeper{Reader: stored}
	err := host.CheckArchive(reader)
	if err == nil || reader.failure != nil {
		return reader.failure
	}
	return refusal.New(refusal.Invalid, "the upload cannot be unpacked: %v", err)
}

type failureKeeper struct {
	io.Reader
	failure error
}

func (r *failureKeeper) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if err != nil && err != io.EOF {
		r.failure = err
	}
	return n, err
}
