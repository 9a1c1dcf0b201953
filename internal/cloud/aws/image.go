package aws

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/berth-run/berth/activities/backend"
)

// OSImages replaces AWS's Deep Learning image for machines with and without GPUs.
type OSImages struct {
	CPU    OSImage `json:"cpu,omitzero"`
	NVIDIA OSImage `json:"nvidia,omitzero"`
}

// OSImage is the newest AMI of a name, which may have wildcards.
type OSImage struct {
	Name string `json:"name"`
	// Owner is an account ID, by default "self".
	Owner string `json:"owner,omitempty"`
	// User is cloud-init's default user, by default "ubuntu".
	User string `json:"user,omitempty"`
}

const defaultUser = "ubuntu"

// fallbackImage is for regions and roles that cannot read AWS's public parameters.
var fallbackImage = OSImage{Name: "Deep Learning*Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04) *", Owner: "898082745236"}

// bootImage is what a launch needs to know of an AMI.
type bootImage struct {
	id, rootDevice, user string
	sizeGB               int32
}

func (r *region) image(ctx context.Context, images OSImages, offer backend.Offer) (bootImage, error) {
	arch, wanted := "x86_64", images.CPU
	if offer.Arch == "arm" {
		arch = "arm64"
	}
	if offer.GPUCount > 0 {
		wanted = images.NVIDIA
	}
	input := &ec2.DescribeImagesInput{}
	if wanted.Name == "" {
		path := "/aws/service/deeplearning/ami/" + arch + "/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
		if found, err := r.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &path}); err == nil && found.Parameter != nil {
			input.ImageIds = []string{sdk.ToString(found.Parameter.Value)}
		}
		wanted = fallbackImage
	}
	if input.ImageIds == nil {
		input.Owners = []string{cmp.Or(wanted.Owner, "self")}
		input.Filters = []types.Filter{filter("name", wanted.Name), filter("architecture", arch), filter("state", "available")}
	}
	found, err := r.ec2.DescribeImages(ctx, input)
	if err != nil {
		return bootImage{}, err
	}
	if len(found.Images) == 0 {
		return bootImage{}, backend.Errorf(backend.Invalid, "%s has no %s AMI named %q; name one in os_images", r.name, arch, wanted.Name)
	}
	newest := slices.MaxFunc(found.Images, func(a, b types.Image) int {
		return cmp.Or(cmp.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate)), cmp.Compare(sdk.ToString(a.ImageId), sdk.ToString(b.ImageId)))
	})
	image := bootImage{id: sdk.ToString(newest.ImageId), rootDevice: sdk.ToString(newest.RootDeviceName), user: cmp.Or(wanted.User, defaultUser)}
	for _, mapping := range newest.BlockDeviceMappings {
		if sdk.ToString(mapping.DeviceName) == image.rootDevice && mapping.Ebs != nil {
			image.sizeGB = sdk.ToInt32(mapping.Ebs.VolumeSize)
		}
	}
	return image, nil
}
