package host_test

import (
	"errors"
	"log"
	"os"
	"testing"
)

// TestMain gives the local machine a home of its own, since jobs read its login files and put files there.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err = errors.Join(err, os.Setenv("HOME", home)); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(home); err != nil {
		log.Fatal(err)
	}
}
