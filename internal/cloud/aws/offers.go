package aws

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricetypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
)

const (
	// catalogueLife is long because a catalogue takes dozens of requests, shows no stock and seldom changes.
	catalogueLife = 6 * time.Hour
	minDiskGB     = 8
	maxDiskGB     = 16384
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
	expires time.Time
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

func (b *Backend) catalogueOf(ctx context.Context, r *region) (map[string]backend.Offer, error) {
	c := &r.catalogue
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.expires) {
		return c.offers, nil
	}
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
	c.offers, c.expires = offers, time.Now().Add(catalogueLife)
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
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(r.ec2,
		&ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone, MaxResults: sdk.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, offering := range page.InstanceTypeOfferings {
			if offer, ok := offers[string(offering.InstanceType)]; ok {
				offer.Zones = append(offer.Zones, sdk.ToString(offering.Location))
				slices.Sort(offer.Zones)
				offers[offer.InstanceType] = offer
			}
		}
	}
	maps.DeleteFunc(offers, func(_ string, o backend.Offer) bool { return len(o.Zones) == 0 })
	return nil
}

// product is one entry of the price list, which the API wraps in a string.
type product struct {
	Product struct {
		Attributes struct{ InstanceType, MarketOption string }
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit struct{ USD string }
			}
		}
	}
}

func (p product) price() float64 {
	price := 0.0
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			if usd, err := strconv.ParseFloat(dimension.PricePerUnit.USD, 64); err == nil {
				price = max(price, usd)
			}
		}
	}
	return price
}

func (b *Backend) addPrices(ctx context.Context, regionName string, offers map[string]backend.Offer) error {
	input := &pricing.GetProductsInput{ServiceCode: sdk.String("AmazonEC2"), MaxResults: sdk.Int32(100)}
	for _, term := range [][2]string{
		{"regionCode", regionName}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"}, {"preInstalledSw", "NA"}, {"capacitystatus", "Used"},
	} {
		input.Filters = append(input.Filters, pricetypes.Filter{Type: pricetypes.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	for pages := pricing.NewGetProductsPaginator(b.prices, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, text := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				return backend.Errorf(backend.Transient, "read the price list: %w", err)
			}
			attributes := p.Product.Attributes
			if offer, ok := offers[attributes.InstanceType]; ok && (attributes.MarketOption == "" || attributes.MarketOption == "OnDemand") {
				offer.Price = max(offer.Price, p.price())
				offers[offer.InstanceType] = offer
			}
		}
	}
	return nil
}

func (r *region) spotOffers(ctx context.Context, byType map[string]backend.Offer) ([]backend.Offer, error) {
	input := &ec2.DescribeSpotPriceHistoryInput{ProductDescriptions: []string{"Linux/UNIX"}, StartTime: sdk.Time(time.Now())}
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		input.InstanceTypes = append(input.InstanceTypes, types.InstanceType(name))
	}
	offers, quotedAt := map[string]backend.Offer{}, map[string]time.Time{}
	for pages := ec2.NewDescribeSpotPriceHistoryPaginator(r.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, quote := range page.SpotPriceHistory {
			offer, zone := byType[string(quote.InstanceType)], sdk.ToString(quote.AvailabilityZone)
			price, err := strconv.ParseFloat(sdk.ToString(quote.SpotPrice), 64)
			if err != nil || !slices.Contains(offer.Zones, zone) {
				continue
			}
			offer.Zone, offer.Zones, offer.Spot, offer.Price = zone, nil, true, price
			if at := sdk.ToTime(quote.Timestamp); !at.Before(quotedAt[offer.Key()]) {
				offers[offer.Key()], quotedAt[offer.Key()] = offer, at
			}
		}
	}
	return slices.Collect(maps.Values(offers)), nil
}
