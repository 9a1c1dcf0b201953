package spec

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

const volume = "type: volume\nname: data\nbackend: aws\nregion: eu-west-1\n"

func TestMountsHaveAlternativesForEachRank(t *testing.T) {
	config := mustParse(t, task+"nodes: 2\nvolumes: ['cache:/c', {name: ['eu-${{ dstack.node_rank }}', us], path: /d}, '/host:/h']")
	canonical, err := json.Marshal(config)
	require.NoError(t, err)
	require.Contains(t, string(canonical), `[{"name":["cache"],"path":"/c"},{"name":["eu-${{ dstack.node_rank }}","us"],"path":"/d"},{"instance_path":"/host","path":"/h"}]`)
	require.Equal(t, []string{"eu-1", "us"}, config.Run.NamedMounts()[1].Name.For(1))
	require.Equal(t, []string{"cache", "eu-0", "eu-1", "us"}, config.Run.VolumeNames())
}

func TestAVolumeIsKeptUnlessItsCleanupIsSet(t *testing.T) {
	for _, never := range []string{"off", "-1", "0", "false", "true"} {
		require.Zero(t, mustParse(t, volume+"size: 1\nauto_cleanup_duration: "+never).Volume.AutoCleanupDuration, never)
	}
	require.Equal(t, 11, mustParse(t, volume+"size: 10.2GB").Volume.NewSizeGB())
	require.Zero(t, mustParse(t, volume+"size: 10GB\nvolume_id: vol-1\nauto_cleanup_duration: off").Volume.NewSizeGB())
}

func TestBadVolumes(t *testing.T) {
	requireOneProblem(t, map[string]string{
		volume:             "size is missing",
		volume + "size: 0": "a size of 0",
		volume + "volume_id: vol-1\nauto_cleanup_duration: 1h":      "never deletes a volume that it did not make",
		volume + "volume_id: a/../b":                                "is not a provider's name or ID",
		volume + "size: 1\nstorage_class_name: fast":                "not supported: Kubernetes volumes",
		"type: volume\nsize: 1\nbackend: aws":                       "region is missing",
		task + "volumes: ['My Data:/d']":                            "is not a volume's name",
		task + "volumes: ['data:/']":                                "cannot be mounted at /",
		task + "volumes: ['data:/a', {name: [xy, data], path: /b}]": "is mounted twice",
		task + "volumes: [{name: data, path: /a, optional: true}]":  "cannot be optional",
		task + "volumes: [{name: aa, instance_path: /a, path: /a}]": "not both",
		task + "volumes: ['d-${{ secrets.X }}:/d']":                 "cannot stand here",
	})
}
