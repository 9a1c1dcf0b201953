package aws

import (
	"context"
	"crypto/sha256"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
)

// network is where in a region a machine can be attached.
type network struct {
	subnets map[string]string // by zone
	groups  []string
}

func (r *region) network(ctx context.Context, settings Settings, cluster string) (network, error) {
	vpc, err := r.vpc(ctx, settings)
	if err != nil {
		return network{}, err
	}
	subnets, err := r.subnets(ctx, vpc, settings)
	if err != nil {
		return network{}, err
	}
	ssh, err := r.securityGroup(ctx, vpc, "berth-ssh", func(string) types.IpPermission {
		anywhere := []types.IpRange{{CidrIp: sdk.String("0.0.0.0/0")}}
		return types.IpPermission{IpProtocol: sdk.String("tcp"), FromPort: sdk.Int32(22), ToPort: sdk.Int32(22), IpRanges: anywhere}
	})
	if err != nil || cluster == "" {
		return network{subnets: subnets, groups: []string{ssh}}, err
	}
	// A group for each cluster keeps other fleets' jobs out of its ports.
	peers, err := r.securityGroup(ctx, vpc, clusterName(cluster), func(self string) types.IpPermission {
		return types.IpPermission{IpProtocol: sdk.String("-1"), UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: &self}}}
	})
	return network{subnets: subnets, groups: []string{ssh, peers}}, err
}

func clusterName(cluster string) string {
	digest := sha256.Sum256([]byte(cluster))
	return fmt.Sprintf("berth-cluster-%x", digest[:8])
}

func (r *region) vpc(ctx context.Context, settings Settings) (string, error) {
	if id := settings.VPCIDs[r.name]; id != "" {
		return id, nil
	}
	selector, missing := filter("is-default", "true"), "default VPC; set vpc_name or vpc_ids"
	if settings.VPCName != "" {
		selector, missing = filter("tag:Name", settings.VPCName), "single VPC named "+settings.VPCName
	}
	found, err := r.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: []types.Filter{selector}})
	if err != nil {
		return "", err
	}
	if len(found.Vpcs) != 1 {
		return "", offers.Scope{Region: r.name}.Refuse(backend.Errorf(backend.Invalid, "%s has no %s", r.name, missing))
	}
	return sdk.ToString(found.Vpcs[0].VpcId), nil
}

// securityGroup finds or makes a group. It adds the rule only to one that has none, which completes a
// group that a crash left half made, and lets an admin narrow the rule for good.
func (r *region) securityGroup(ctx context.Context, vpc, name string, rule func(self string) types.IpPermission) (string, error) {
	found, err := r.ec2.DescribeSecurityGroups(ctx,
		&ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{filter("vpc-id", vpc), filter("group-name", name)}})
	if err != nil {
		return "", err
	}
	var id string
	if len(found.SecurityGroups) > 0 {
		if id = sdk.ToString(found.SecurityGroups[0].GroupId); len(found.SecurityGroups[0].IpPermissions) > 0 {
			return id, nil
		}
	} else {
		made, err := r.ec2.CreateSecurityGroup(ctx,
			&ec2.CreateSecurityGroupInput{GroupName: &name, VpcId: &vpc, Description: sdk.String("Machines rented by Berth")})
		if errorCode(err) == "InvalidGroup.Duplicate" {
			return "", backend.Errorf(backend.Unavailable, "another launch is making the security group %s", name)
		}
		if err != nil {
			return "", err
		}
		id = sdk.ToString(made.GroupId)
	}
	_, err = r.ec2.AuthorizeSecurityGroupIngress(ctx,
		&ec2.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: []types.IpPermission{rule(id)}})
	if errorCode(err) == "InvalidPermission.Duplicate" {
		err = nil
	}
	return id, err
}

// placementGroup keeps a cluster's machines close together. A group cannot span zones.
func (r *region) placementGroup(ctx context.Context, cluster, zone string) (string, error) {
	name := clusterName(cluster) + "-" + zone
	_, err := r.ec2.CreatePlacementGroup(ctx, &ec2.CreatePlacementGroupInput{GroupName: &name, Strategy: types.PlacementStrategyCluster})
	if errorCode(err) == "InvalidPlacementGroup.Duplicate" {
		err = nil
	}
	return name, err
}
