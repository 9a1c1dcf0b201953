package host

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// said makes a reply from each event's lines.
func said(events map[string]string) reply {
	var got reply
	for event, text := range events {
		for line := range strings.SplitSeq(text, "\n") {
			got.events = append(got.events, message{event: event, text: line})
		}
	}
	return got
}

func TestAContainersLimitsAreItsSize(t *testing.T) {
	facts := readFacts(said(map[string]string{
		"cpus": "128", "cpu-limit": "1550000 100000", "memory": "1099511627776", "memory-limit": "68719476736",
		"disk": "a name with spaces 2097152 1024 1048576 1% /", "lacks": "mkfifo",
	}))
	require.Equal(t, []int64{16, 65536, 2048, 1024}, []int64{int64(facts.CPUs), facts.MemoryMiB, facts.DiskMiB, facts.DiskFreeMiB})
	require.Contains(t, facts.Missing, Missing{Name: "mkfifo", Detail: "no job can run here: install mkfifo", Required: true})
}

func TestAddressesFromEachTool(t *testing.T) {
	require.Equal(t, []string{"10.0.0.5", "10.0.0.6", "10.0.0.7", "fd00::7"}, addressesIn([]string{
		"1: lo    inet 127.0.0.1/8 scope host lo", "2: eth0    inet 10.0.0.5/24 brd 10.0.0.255", "2: eth0    inet6 fe80::1/64 scope link",
		"\tinet addr:10.0.0.6  Bcast:10.0.0.255", "10.0.0.7 fd00::7 10.0.0.5",
		"3: docker0    inet 172.17.0.1/16 scope global docker0", "4: br-0123456789ab    inet 172.18.0.1/16 scope global",
	}))
}

func TestAJobCanNarrowItsGPUsButNotWidenThem(t *testing.T) {
	gpus := []GPU{{Vendor: NVIDIA, Index: 4, ID: "GPU-e"}, {Vendor: NVIDIA, Index: 5, ID: "GPU-f"}}
	visible := func(j Job) string {
		j.GPUs = gpus
		return j.variables()["CUDA_VISIBLE_DEVICES"]
	}
	require.Equal(t, "5", visible(Job{Env: map[string]string{"CUDA_VISIBLE_DEVICES": "1,2,GPU-a"}}))
	require.Empty(t, visible(Job{Env: map[string]string{"CUDA_VISIBLE_DEVICES": ""}}))
	require.Equal(t, "0,1", visible(Job{Container: &Container{}}))
	require.Equal(t, "4,5", visible(Job{Container: &Container{Privileged: true}}))
	require.Equal(t, "GPU-e,GPU-f", visible(Job{GPUsByID: true}))
	require.Equal(t, "0,1", visible(Job{GPUsByID: true, Container: &Container{}}))
	gpus = []GPU{{Vendor: NVIDIA, Index: 4, ID: "MIG-x", MIG: true}}
	require.Equal(t, "MIG-x", visible(Job{}))
	require.Equal(t, "0", visible(Job{Container: &Container{}}))
}

func TestContainersAreGivenExactlyTheirDevices(t *testing.T) {
	job := Job{Container: &Container{}, GPUs: []GPU{{Vendor: NVIDIA, ID: "GPU-e"}, {Vendor: NVIDIA, ID: "GPU-f"}}}
	require.Equal(t, []string{"--no-healthcheck", "--gpus", `"device=GPU-e,GPU-f"`}, job.createOptions())
	require.Empty(t, amdNodes(job.GPUs))
	require.Equal(t, "/dev/kfd /dev/dri/renderD130", amdNodes([]GPU{{Vendor: AMD, RenderNode: "/dev/dri/renderD130"}}))
}

func TestCredentialsGoToTheImagesRegistryAlone(t *testing.T) {
	for image, want := range map[string]string{
		"ubuntu": "https://index.docker.io/v1/", "team/app:1.2": "https://index.docker.io/v1/", "docker.io/team/app": "https://index.docker.io/v1/",
		"example.com/team/app": "example.com", "localhost/app": "localhost", "registry:5000/app": "registry:5000",
	} {
		c := Container{Image: image, RegistryAuth: &RegistryAuth{Username: "a", Password: "b"}}
		require.JSONEq(t, `{"auths":{"`+want+`":{"auth":"YTpi"}}}`, c.registryConfig())
	}
	for image, want := range map[string]bool{"app": true, "registry:5000/app": true, "app:latest": true, "app:1": false, "app@sha256:00": false} {
		require.Equal(t, want, hasMovingTag(image), image)
	}
}

func TestEventsAreFoundHoweverTheStreamIsCut(t *testing.T) {
	marker := []byte("\x1eNONCE ")
	stream := []byte("a\x1eNON\x1e\x1eNONCE done 0\nb\x1eNONCx\n")
	for size := 1; size <= len(stream); size++ {
		var pending []byte
		var seen string
		for rest := stream; len(rest) > 0; rest = rest[min(size, len(rest)):] {
			pending = append(bytes.Clone(pending), rest[:min(size, len(rest))]...)
			for m, after, ok := cutMessage(pending, marker); ok; m, after, ok = cutMessage(pending, marker) {
				if seen, pending = seen+string(m.data), after; m.event != "" {
					seen += "<" + m.event + "=" + m.text + ">"
				}
			}
		}
		require.Equal(t, "a\x1eNON\x1e<done=0>b\x1eNONCx\n", seen, "in pieces of %d", size)
	}
}
