package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// smallDisk is a folder on a tmpfs of its own.
type smallDisk string

func mountSmallDisk(t *testing.T, dir string, megabytes int) smallDisk {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=700", megabytes)); err != nil {
		t.Skipf("mounting a small disk needs root: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return smallDisk(dir)
}

// whileFull takes all the room there is, and gives it back after meanwhile.
func (d smallDisk) whileFull(t *testing.T, meanwhile func()) {
	filler, err := os.Create(filepath.Join(string(d), "filler"))
	require.NoError(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NoError(t, filler.Close())
	meanwhile()
	require.NoError(t, os.Remove(filler.Name()))
}

func TestFaultsFillTheDataFolder(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{})
	r.Options.DatabaseURL = "" // only SQLite writes there
	disk := mountSmallDisk(t, r.DataDir(), 64+16**faultRounds)
	r.Start()
	s := newStorm(t, r)
	s.applied()
	for range *faultRounds {
		s.strike("full disk", func() {
			disk.whileFull(t, func() {
				// The database has room in its own files for a while.
				ballast := berthtest.Config{"value": strings.Repeat("x", 4000)}
				for i, status := 0, 0; status < http.StatusInternalServerError; i++ {
					require.Less(t, i, 5000, "no write has failed")
					status = s.Send(http.MethodPut, fmt.Sprint("secrets/BALLAST_", i%2), ballast).Status
				}
				time.Sleep(time.Second + s.upTo(2*time.Second))
			})
			s.recoverFrom(time.Now())
		})
	}
	s.settle()
}

func TestFaultsFillAHostsDisk(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{Args: []string{"--health-interval", "1s"}})
	s := newStorm(t, r)
	s.harmsJobs, s.harmsLogs = true, true
	var disks []smallDisk
	for _, host := range s.hosts {
		disks = append(disks, mountSmallDisk(t, filepath.Join(host.Home, ".berth"), 4+*faultRounds))
	}
	r.Start()
	s.applied()
	for range 2 * *faultRounds {
		s.strike("full disk", func() {
			disks[s.random.IntN(stormHosts)].whileFull(t, func() { time.Sleep(time.Second + s.upTo(time.Second)) })
		})
	}
	s.settle()
}
