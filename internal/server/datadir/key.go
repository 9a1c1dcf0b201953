package datadir

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/berth-run/berth/internal/durable"
)

const keySize = 32

// Key is the key that seals secrets in the database.
type Key struct {
	Bytes []byte
	Path  string
	// Generated says that the file did not exist until now.
	Generated bool
}

// Key reads the named file. With no name it is the folder's own, which is generated if it is missing.
func (d *Dir) Key(path string) (Key, error) {
	if path != "" {
		return readKey(path)
	}
	path = d.Path("encryption.key")
	if key, err := readKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key := Key{Bytes: make([]byte, keySize), Path: path, Generated: true}
	_, _ = rand.Read(key.Bytes) // never fails
	return key, durable.WriteFile(path, []byte(base64.StdEncoding.EncodeToString(key.Bytes)+"\n"))
}

func readKey(path string) (Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("read the encryption key: %w", err)
	}
	for _, decode := range []func(string) ([]byte, error){base64.StdEncoding.DecodeString, hex.DecodeString} {
		if bytes, err := decode(strings.TrimSpace(string(text))); err == nil && len(bytes) == keySize {
			return Key{Bytes: bytes, Path: path}, nil
		}
	}
	return Key{}, fmt.Errorf("%s is not an encryption key: it must hold %d bytes in base64 or hex, as `openssl rand -base64 %[2]d` prints", path, keySize)
}
