package aws

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
)

const (
	// catalogueLife is long because a catalogue takes dozens of requests, shows no stock and seldom changes.
	catalogueLife  = 6 * time.Hour
	renewalTimeout = 5 * time.Minute
	minDiskGB      = 8
	maxDiskGB      = 16384
)

var (
	// cpuTypes keeps a few general families, so that a list of offers is not a list of near-twins.
	cpuTypes = regexp.MustCompile(`^(t3\.(small|medium|.*large)|[cmr]7[ig]\..*large)$`)
	// oldGPUTypes predate the open driver in the machine image.
	oldGPUTypes = regexp.MustCompile(`^(p[23]|g[23])`)
)

// catalogue is a region's instance types with their zones and on-demand prices.
type catalogue struct {
	mu      sync.Mutex
	renewAt time.Time
	offers  map[string]backend.Offer // by instance type; Price is zero where none is published
}

// Offers lists on-demand offers by region and spot offers by zone. Beside an error it returns those of
// the regions that answered.
func (b *Backend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	return inRegions(b, b.options.Regions, func(r *region) ([]backend.Offer, error) {
		byType, err := b.catalogueOf(ctx, r)
		if err != nil {
			return nil, err
		}
		if query.Spot {
			return r.spotOffers(ctx, byType)
		}
		return slices.DeleteFunc(slices.Collect(maps.Values(byType)), func(o backend.Offer) bool { return o.Price == 0 }), nil
	})
}

// catalogueOf renews an old catalogue in the background, since that takes longer than a search waits.
func (b *Backend) catalogueOf(ctx context.Context, r *region) (_ map[string]backend.Offer, err error) {
	c := &r.catalogue
	c.mu.Lock()
	defer c.mu.Unlock()
	switch speed := b.options.Speed; {
	case c.offers == nil:
		c.offers, err = b.loadCatalogue(ctx, r)
		c.renewAt = time.Now().Add(speed.Scale(catalogueLife))
	case time.Now().After(c.renewAt):
		c.renewAt = time.Now().Add(speed.Scale(renewalTimeout)) // in case this one fails
		go b.renewCatalogue(context.WithoutCancel(ctx), r)
	}
	return c.offers, err
}

func (b *Backend) renewCatalogue(ctx context.Context, r *region) {
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	offers, err := b.loadCatalogue(ctx, r)
	if err != nil {
		slog.Warn("AWS's price list could not be renewed, so the last one stays in use", "region", r.name, "error", b.classify(err))
		return
	}
	c := &r.catalogue
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offers, c.renewAt = offers, time.Now().Add(b.options.Speed.Scale(catalogueLife))
}

func (b *Backend) loadCatalogue(ctx context.Context, r *region) (map[string]backend.Offer, error) {
	offers, err := r.instanceTypes(ctx)
	if err == nil {
		err = r.addZones(ctx, offers)
	}
	if err == nil {
		err = b.addPrices(ctx, r.name, offers)
	}
	if err != nil {
		return nil, err
	}
	return offers, nil
}

func (r *region) instanceTypes(ctx context.Context) (map[string]backend.Offer, error) {
	offers := map[string]backend.Offer{}
	pages := ec2.NewDescribeInstanceTypesPaginator(r.ec2, &ec2.DescribeInstanceTypesInput{MaxResults: sdk.Int32(100)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, info := range page.InstanceTypes {
			if offer, ok := offerOf(info); ok {
				offer.Region = r.name
				offers[offer.InstanceType] = offer
			}
		}
	}
	return offers, nil
}

func offerOf(info types.InstanceTypeInfo) (backend.Offer, bool) {
	if info.VCpuInfo == nil || info.MemoryInfo == nil || sdk.ToBool(info.BareMetal) {
		return backend.Offer{}, false
	}
	offer := backend.Offer{
		InstanceType: string(info.InstanceType), Arch: "x86",
		CPUs: int(sdk.ToInt32(info.VCpuInfo.DefaultVCpus)), MemoryGB: float64(sdk.ToInt64(info.MemoryInfo.SizeInMiB)) / 1024,
		DiskGB: minDiskGB, MaxDiskGB: maxDiskGB, Available: true, Cluster: true,
	}
	if info.ProcessorInfo != nil && slices.Contains(info.ProcessorInfo.SupportedArchitectures, types.ArchitectureTypeArm64) {
		offer.Arch = "arm"
	}
	if info.GpuInfo == nil || len(info.GpuInfo.Gpus) == 0 {
		return offer, cpuTypes.MatchString(offer.InstanceType)
	}
	device := info.GpuInfo.Gpus[0]
	offer.GPUCount, offer.GPUVendor, offer.GPUName = int(sdk.ToInt32(device.Count)), "nvidia", gpu.Name(sdk.ToString(device.Name))
	if device.MemoryInfo != nil {
		offer.GPUMemoryGB = gpu.MemoryGB(float64(sdk.ToInt32(device.MemoryInfo.SizeInMiB)))
	}
	whole := offer.GPUCount > 0 && (device.GpuPartitionSize == nil || *device.GpuPartitionSize >= 1)
	return offer, whole && sdk.ToString(device.Manufacturer) == "NVIDIA" && !oldGPUTypes.MatchString(offer.InstanceType)
}

// addZones also drops the types that no zone sells.
func (r *region) addZones(ctx context.Context, offers map[string]backend.Offer) error {
	err := r.eachOffering(ctx, func(instanceType, zone string) {
		if offer, ok := offers[instanceType]; ok {
			offer.Zones = append(offer.Zones, zone)
			slices.Sort(offer.Zones)
			offers[instanceType] = offer
		}
	})
	maps.DeleteFunc(offers, func(_ string, o backend.Offer) bool { return len(o.Zones) == 0 })
	return err
}

func (r *region) eachOffering(ctx context.Context, visit func(instanceType, zone string)) error {
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(r.ec2,
		&ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone, MaxResults: sdk.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, offering := range page.InstanceTypeOfferings {
			visit(string(offering.InstanceType), sdk.ToString(offering.Location))
		}
	}
	return nil
}
