package condition_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
)

// machine has four GPUs, a to d, in two blocks. It is checked once a second.
type machine struct {
	condition.Condition
	t    *testing.T
	gpus []host.GPU
	boot string
	now  time.Time
}

func newMachine(t *testing.T) *machine {
	return &machine{t: t, gpus: []host.GPU{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}}, boot: "first", now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// check also stores the condition and reads it back.
func (m *machine) check(faults ...host.Fault) condition.Summary {
	m.now = m.now.Add(time.Second)
	text, err := json.Marshal(m.After(host.Checkup{Began: m.now, Boot: m.boot, GPUs: m.gpus, Faults: faults}))
	require.NoError(m.t, err)
	m.Condition = condition.Condition{}
	require.NoError(m.t, json.Unmarshal(text, &m.Condition))
	return m.summary()
}

func (m *machine) summary() condition.Summary {
	return m.Summary(condition.Layout{GPUs: m.gpus, Blocks: 2}, time.Time{})
}

func missing(gpu string) host.Fault {
	return host.Fault{Kind: host.FaultMissing, GPU: gpu, Detail: "no answer"}
}

func ecc(gpu, count string) host.Fault {
	return host.Fault{Kind: host.FaultECC, GPU: gpu, Detail: "ECC errors", Evidence: count}
}

var (
	docker = host.Fault{Kind: host.FaultDocker, Detail: "Docker is down"}
	disk   = host.Fault{Kind: host.FaultDisk, Detail: "the disk is full"}
)

func TestWhatEachFindingTakesOut(t *testing.T) {
	for name, c := range map[string]struct {
		faults []host.Fault
		want   api.Health
	}{
		"nothing":      {nil, api.Health{Status: api.Healthy, BadBlocks: []int{}}},
		"one GPU":      {[]host.Fault{missing("c")}, api.Health{Status: api.Degraded, BadBlocks: []int{1}, Message: "GPU 2 (c): no answer"}},
		"each block":   {[]host.Fault{missing("b"), missing("c")}, api.Health{Status: api.Unhealthy, BadBlocks: []int{0, 1}, Message: "GPUs 1, 2: no answer"}},
		"Docker":       {[]host.Fault{docker}, api.Health{Status: api.Degraded, BadBlocks: []int{}, Message: "Docker is down"}},
		"a whole host": {[]host.Fault{disk, docker}, api.Health{Status: api.Unhealthy, BadBlocks: []int{}, Message: "the disk is full; Docker is down"}},
	} {
		m := newMachine(t)
		got := m.check(c.faults...).Health
		if len(c.faults) > 0 {
			c.want.Since = m.now
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAFindingClearsAfterTwoCleanChecksInARow(t *testing.T) {
	m := newMachine(t)
	since := m.check(docker).Since
	m.check()
	require.Equal(t, since, m.check(docker).Since)
	require.Equal(t, api.Degraded, m.check().Status)
	again := m.After(host.Checkup{Began: m.now, Boot: m.boot, GPUs: m.gpus})
	require.Equal(t, m.Condition, again, "two callers that share a check count it once")
	require.Equal(t, api.Health{Status: api.Healthy, Since: m.now.Add(time.Second), BadBlocks: []int{}}, m.check().Health)

	settled := m.Condition
	m.check()
	require.Equal(t, settled, m.Condition, "a clean check of a sound host writes nothing")
}

func TestOnlyAGPUThatIsSurelyBadStopsItsJob(t *testing.T) {
	m := newMachine(t)
	for range 3 {
		require.Empty(t, m.check(missing("a"), missing("b"), missing("c"), missing("d"), disk, docker).StopGPUs, "the driver may be being upgraded")
	}
	require.Empty(t, m.check(missing("b")).StopGPUs)
	m.check()
	require.Empty(t, m.check(missing("b")).StopGPUs)
	require.Equal(t, []int{1, 3}, m.check(missing("b"), ecc("d", "1")).StopGPUs)
}

func TestDamageStaysUntilARebootOrAnUndrain(t *testing.T) {
	m := newMachine(t)
	m.check(ecc("a", "1"))
	for range 3 {
		require.Equal(t, []int{0}, m.check().BadBlocks)
	}
	m.boot = "second"
	require.Empty(t, m.check().BadBlocks)

	m.check(ecc("a", "1"))
	m.Condition = m.Undrain("", m.now)
	require.Empty(t, m.check(ecc("a", "1")).BadBlocks)
	m.check(missing("a"))
	m.check(ecc("a", "1"))
	require.Empty(t, m.check(ecc("a", "1")).BadBlocks, "a check that missed the GPU did not see its counter reset")
	require.Equal(t, []int{0}, m.check(ecc("a", "2")).BadBlocks)

	m.gpus[0].ID = "replacement"
	require.Equal(t, api.Healthy, m.check().Status)
}

func TestADrainedGPUWaitsForItsAdmin(t *testing.T) {
	m := newMachine(t)
	m.Condition = m.DrainGPU("a", "fan", false, m.now).DrainGPU("d", "", true, m.now)
	m.boot = "second"
	m.check()
	got := m.check()
	require.Equal(t, []any{"GPU 0 (a): drained (fan); GPU 3 (d): drained", []int{3}, false}, []any{got.Message, got.StopGPUs, got.LostGPU})
	m.Condition = m.Undrain("d", m.now)
	require.Equal(t, []int{0}, m.summary().BadBlocks)
}

func TestWhichFindingsBearOnAJob(t *testing.T) {
	m := newMachine(t)
	blamed := func(job condition.Job) host.FaultKind {
		f, _ := m.Bearing(job, m.now)
		return f.Kind
	}
	early := m.now
	m.check(missing("a"), docker)
	require.Equal(t, host.FaultMissing, blamed(condition.Job{GPUs: []string{"b", "a"}}))
	require.Equal(t, host.FaultDocker, blamed(condition.Job{GPUs: []string{"b"}, Container: true}))
	require.Empty(t, blamed(condition.Job{GPUs: []string{"b"}}))

	m.check(disk)
	require.Equal(t, host.FaultDisk, blamed(condition.Job{Began: true}))
	m.check()
	require.Equal(t, host.FaultDisk, blamed(condition.Job{}))
	require.Empty(t, blamed(condition.Job{Began: true}), "it filled the disk itself")

	m.check()
	require.Equal(t, host.FaultMissing, blamed(condition.Job{GPUs: []string{"a"}, Created: early, Began: true}), "it was there when the GPU was lost")
	require.Empty(t, blamed(condition.Job{GPUs: []string{"a"}, Created: m.now, Began: true}))
	m.now = m.now.Add(time.Minute)
	require.Empty(t, blamed(condition.Job{GPUs: []string{"a"}, Created: early, Began: true}), "it outlived the fault")
}

func TestRestsDoubleUpToHalfAnHour(t *testing.T) {
	m := newMachine(t)
	var minutes []float64
	for range 7 {
		m.Condition = m.BeginRest(m.now)
		require.Equal(t, api.Unhealthy, m.check().Status, "no check ends a rest")
		minutes, m.now = append(minutes, m.Rest.Until.Sub(m.now.Add(-time.Second)).Minutes()), m.Rest.Until
		m.Condition = m.BeginTrial(m.now)
		require.Equal(t, []any{api.Degraded, true}, []any{m.summary().Status, m.summary().OnTrial})
	}
	require.Equal(t, []float64{1, 2, 4, 8, 16, 30, 30}, minutes)
	m.Condition = m.Forgive(m.now)
	require.Equal(t, api.Healthy, m.summary().Status)
	require.Equal(t, m.now.Add(time.Minute), m.BeginRest(m.now).Rest.Until)
}

func TestAGuestIsNotToldWhatACheckPrinted(t *testing.T) {
	m := newMachine(t)
	job := condition.Job{Created: m.now}
	m.check(host.Fault{Kind: host.FaultCommand, Detail: "the owner's words"})
	for range 3 { // the last finds it cleared
		told, _ := m.ForGuests().Bearing(job, m.now)
		kept, _ := m.Bearing(job, m.now)
		require.Equal(t, []string{"it fails its owner's check", "the owner's words"}, []string{told.Detail, kept.Detail})
		m.check()
	}
}
