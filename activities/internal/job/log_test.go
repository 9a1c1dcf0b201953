package job

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// hide is masking as it is defined: a byte is hidden if any occurrence of any secret covers it.
func hide(output []byte, secrets []string) []byte {
	hidden := bytes.Clone(output)
	for at := range output {
		for _, secret := range secrets {
			if bytes.HasPrefix(output[at:], []byte(secret)) {
				copy(hidden[at:], bytes.Repeat([]byte("*"), len(secret)))
			}
		}
	}
	return hidden
}

// babble has so few letters that secrets overlap each other and themselves.
func babble(random *rand.Rand, length int) []byte {
	text := make([]byte, length)
	for i := range text {
		text[i] = "aab\n"[random.IntN(4)]
	}
	return text
}

func TestMaskingDoesNotDependOnChunksOrResumption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(3000) {
			random := rand.New(rand.NewPCG(seed, 0))
			var secrets []string
			for range 1 + random.IntN(3) {
				secrets = append(secrets, string(babble(random, 4+random.IntN(5))))
			}
			var output, stored []byte
			for range random.IntN(12) {
				secret := secrets[random.IntN(len(secrets))]
				output = append(output, secret[:min(random.IntN(2*len(secret)), len(secret))]...)
				output = append(output, babble(random, random.IntN(4))...)
			}
			keep := func(chunk store.LogChunk) error {
				require.EqualValues(t, len(stored), chunk.Offset, "seed %d", seed)
				stored = append(stored, chunk.Data...)
				return nil
			}
			log := newLogWriter(0, plant.DefaultLogLimit, secrets, keep)
			for sent := 0; sent < len(output); {
				next := min(sent+1+random.IntN(9), len(output))
				require.NoError(t, log.write(output[sent:next]))
				sent = next
				switch random.IntN(5) {
				case 0: // the connection drops, and the next watch goes on from what is stored
					require.NoError(t, log.close(false))
					sent, log = len(stored), newLogWriter(int64(len(stored)), plant.DefaultLogLimit, secrets, keep)
				case 1, 2:
					time.Sleep(flushAfter)
					synctest.Wait()
				}
			}
			require.NoError(t, log.close(true))
			require.Equal(t, string(hide(output, secrets)), string(stored), "seed %d, secrets %q", seed, secrets)
		}
	})
}

func TestOnlyWhatMayBeginASecretIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []byte
		log := newLogWriter(0, plant.DefaultLogLimit, []string{"hunter2"}, func(chunk store.LogChunk) error {
			stored = append(stored, chunk.Data...)
			return nil
		})
		require.NoError(t, log.write([]byte("hunter2 and hunt")))
		time.Sleep(flushAfter)
		synctest.Wait()
		require.Equal(t, "******* and ", string(stored))
		require.NoError(t, log.close(true))
		require.Equal(t, "******* and hunt", string(stored))
	})
}

func TestNothingIsStoredAfterAFailedWrite(t *testing.T) {
	full, writes := errors.New("the disk is full"), 0
	log := newLogWriter(0, plant.DefaultLogLimit, nil, func(store.LogChunk) error {
		writes++
		return full
	})
	require.ErrorIs(t, log.write(make([]byte, maxChunk)), full)
	require.ErrorIs(t, log.write([]byte("more")), full)
	require.ErrorIs(t, log.close(true), full)
	require.Equal(t, 1, writes)
}
