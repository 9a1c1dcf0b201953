package launch

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/spec"
)

func TestNestedDockerGetsNVIDIAsToolkitUnlessAnAdminChoseAnImage(t *testing.T) {
	image := func(images Images, gpus ...host.GPU) string {
		return images.Given(host.ArchX86, gpus).For(ServerImage, &spec.Run{Docker: true}, &spec.Fleet{})
	}
	nvidia := host.GPU{Vendor: host.NVIDIA}
	require.Equal(t, nvidiaDocker, image(DefaultImages, nvidia))
	require.Equal(t, DefaultImages.Docker, image(DefaultImages))
	require.Equal(t, DefaultImages.Docker, image(DefaultImages, host.GPU{Vendor: host.AMD}))
	require.Equal(t, "own", image(Images{Docker: "own"}, nvidia))
}
