// Package durable writes so that a power cut cannot undo it.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file, whole or not at all. Only its owner may read it.
func WriteFile(path string, data []byte) error {
	folder := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	return SyncFolders(folder)
}

// SyncFolders keeps the names that are new in some folders. Syncing a file keeps only its content.
func SyncFolders(names ...string) error {
	for _, name := range names {
		folder, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}
