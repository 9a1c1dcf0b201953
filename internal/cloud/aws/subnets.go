package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// subnets picks one for each zone. A public address is reached only in a public subnet, and a machine without one prefers a private subnet.
func (r *region) subnets(ctx context.Context, vpc string, settings Settings) (map[string]string, error) {
	filters, listed := []types.Filter{filter("vpc-id", vpc)}, settings.SubnetIDs[r.name]
	if len(listed) > 0 {
		filters = append(filters, filter("subnet-id", listed...))
	}
	var all []types.Subnet
	for pages := ec2.NewDescribeSubnetsPaginator(r.ec2, &ec2.DescribeSubnetsInput{Filters: filters}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Subnets...)
	}
	slices.SortFunc(all, func(a, b types.Subnet) int { return cmp.Compare(sdk.ToString(a.SubnetId), sdk.ToString(b.SubnetId)) })

	routes, err := r.routes(ctx, vpc)
	unread := errorCode(err) == "UnauthorizedOperation" // a policy that was written for an earlier release
	if err != nil && !unread {
		return nil, err
	}
	routed := func(s types.Subnet) bool { return routes.public(sdk.ToString(s.SubnetId)) }
	handsOut := func(s types.Subnet) bool { return sdk.ToBool(s.MapPublicIpOnLaunch) } // its route may go through a firewall
	preferences := []func(types.Subnet) bool{routed, handsOut}
	if !settings.public() {
		preferences = []func(types.Subnet) bool{func(s types.Subnet) bool { return !routed(s) && !handsOut(s) }}
	}
	if !settings.public() || unread || len(listed) > 0 {
		preferences = append(preferences, func(types.Subnet) bool { return true })
	}
	byZone := map[string]string{}
	for _, preferred := range preferences {
		for _, subnet := range all {
			if zone := sdk.ToString(subnet.AvailabilityZone); byZone[zone] == "" && preferred(subnet) {
				byZone[zone] = sdk.ToString(subnet.SubnetId)
			}
		}
	}
	return byZone, nil
}

// routes says whether each route table leads to an internet gateway.
type routes struct {
	bySubnet map[string]bool
	// main is for the subnets that no table names.
	main bool
}

func (r routes) public(subnet string) bool {
	if public, listed := r.bySubnet[subnet]; listed {
		return public
	}
	return r.main
}

func (r *region) routes(ctx context.Context, vpc string) (routes, error) {
	found := routes{bySubnet: map[string]bool{}}
	for pages := ec2.NewDescribeRouteTablesPaginator(r.ec2, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{filter("vpc-id", vpc)}}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return routes{}, err
		}
		for _, table := range page.RouteTables {
			public := slices.ContainsFunc(table.Routes, func(route types.Route) bool {
				return strings.HasPrefix(sdk.ToString(route.GatewayId), "igw-") && route.DestinationIpv6CidrBlock == nil && route.State != types.RouteStateBlackhole
			})
			for _, association := range table.Associations {
				if sdk.ToBool(association.Main) {
					found.main = public
				} else {
					found.bySubnet[sdk.ToString(association.SubnetId)] = public
				}
			}
		}
	}
	return found, nil
}
