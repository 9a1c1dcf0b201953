package store

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
)

// KeySize is the length of the encryption key in bytes.
const KeySize = 32

// ErrWrongKey means that stored data does not open with the key given.
var ErrWrongKey = errors.New("the encryption key is not the one that this database was written with")

func newAEAD(key []byte) (cipher.AEAD, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("the encryption key has %d bytes, not %d", len(key), KeySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal encrypts a value as JSON. The label names its row, so that it cannot be moved to another.
func seal[T any](s *Store, label string, value T) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return s.aead.Seal(nil, nil, plain, []byte(label)), nil
}

func unseal[T any](s *Store, label string, sealed []byte) (T, error) {
	var value T
	plain, err := s.aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return value, ErrWrongKey
	}
	return value, json.Unmarshal(plain, &value)
}
