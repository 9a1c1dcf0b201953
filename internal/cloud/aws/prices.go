package aws

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricetypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/berth-run/berth/activities/backend"
)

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
	terms := [][2]string{{"regionCode", regionName}, {"operatingSystem", "Linux"}, {"tenancy", "Shared"}, {"preInstalledSw", "NA"}, {"capacitystatus", "Used"}}
	return b.eachProduct(ctx, terms, func(p product) {
		attributes := p.Product.Attributes
		if offer, ok := offers[attributes.InstanceType]; ok && (attributes.MarketOption == "" || attributes.MarketOption == "OnDemand") {
			offer.Price = max(offer.Price, p.price())
			offers[offer.InstanceType] = offer
		}
	})
}

// eachProduct visits the entries of the price list that have all of those attributes and values.
func (b *Backend) eachProduct(ctx context.Context, terms [][2]string, visit func(product)) error {
	input := &pricing.GetProductsInput{ServiceCode: sdk.String("AmazonEC2"), MaxResults: sdk.Int32(100)}
	for _, term := range terms {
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
			visit(p)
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
