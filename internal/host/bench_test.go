package host_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

var benchmarkRigs = map[string]func(testing.TB) *rig{
	"local": localRig,
	"ssh":   func(t testing.TB) *rig { return sshRig(t, sshtest.Config{}) },
}

// BenchmarkJob is all that a host does for one trivial job.
func BenchmarkJob(b *testing.B) {
	for name, start := range benchmarkRigs {
		b.Run(name, func(b *testing.B) {
			r := start(b)
			r.output(r.job("true"))
			for b.Loop() {
				job := r.job("echo x")
				require.Equal(b, "x\n", r.output(job))
				require.NoError(b, r.Remove(r.ctx, job.ID))
			}
		})
	}
}

// BenchmarkLog follows a job that prints 100 MB.
func BenchmarkLog(b *testing.B) {
	for name, start := range benchmarkRigs {
		b.Run(name, func(b *testing.B) {
			r := start(b)
			b.SetBytes(100e6)
			for b.Loop() {
				job, size := r.job("head -c 100000000 /dev/zero"), 0
				require.NoError(b, r.Start(r.ctx, job))
				_, err := r.Watch(r.ctx, job.ID, 0, host.Observer{
					Output: func(_ int64, data []byte) error {
						size += len(data)
						return nil
					},
				})
				require.NoError(b, errors.Join(err, r.Remove(r.ctx, job.ID)))
				require.EqualValues(b, 100e6, size)
			}
		})
	}
}
