package cloudtest

import (
	"net/http"
	"slices"
	"strings"
)

// Each zone has a private subnet, whose ID sorts first, and a public one. As in Terraform's usual VPC, neither
// hands out public addresses, so only their routes tell them apart.
const privateSubnet, publicSubnet = "subnet-0-", "subnet-1-"

func zoneOf(subnet string) string {
	return strings.TrimPrefix(strings.TrimPrefix(subnet, privateSubnet), publicSubnet)
}

func (a *aws) subnets(r *request) reply {
	var subnets []string
	for _, zone := range awsZones {
		for _, id := range []string{privateSubnet + zone, publicSubnet + zone} {
			if named := r.filter("subnet-id"); named == nil || slices.Contains(named, id) {
				subnets = append(subnets, "<subnetId>"+id+"</subnetId><availabilityZone>"+zone+"</availabilityZone><mapPublicIpOnLaunch>false</mapPublicIpOnLaunch>")
			}
		}
	}
	return xmlPage(r, "subnetSet", subnets)
}

// routeTables leaves the public subnets to the main table, which does not list them.
func (a *aws) routeTables(r *request) reply {
	const everywhere = "<routeSet><item><destinationCidrBlock>10.0.0.0/16</destinationCidrBlock><gatewayId>local</gatewayId></item>" +
		"<item><destinationCidrBlock>0.0.0.0/0</destinationCidrBlock><state>active</state>"
	tables := []string{everywhere + "<gatewayId>igw-1</gatewayId></item></routeSet><associationSet><item><main>true</main></item></associationSet>"}
	for _, zone := range awsZones {
		tables = append(tables, everywhere+"<natGatewayId>nat-1</natGatewayId></item></routeSet>"+
			"<associationSet><item><main>false</main><subnetId>"+privateSubnet+zone+"</subnetId></item></associationSet>")
	}
	return xmlPage(r, "routeTableSet", tables)
}

func (a *aws) describeGroup(r *request) reply {
	var items []string
	for _, name := range r.filter("group-name") {
		if group := a.groups[name]; group != nil && group.hasRule {
			items = append(items, "<groupId>sg-"+name+"</groupId><ipPermissions><item><ipProtocol>tcp</ipProtocol></item></ipPermissions>")
		} else if group != nil {
			items = append(items, "<groupId>sg-"+name+"</groupId>")
		}
	}
	return xmlPage(r, "securityGroupInfo", items)
}

func (a *aws) createGroup(r *request) reply {
	name := r.form().Get("GroupName")
	if a.groups[name] != nil {
		return ec2Error(http.StatusBadRequest, "InvalidGroup.Duplicate")
	}
	a.groups[name] = &securityGroup{}
	return xmlReply("<groupId>sg-%s</groupId>", name)
}

func (a *aws) authorize(r *request) reply {
	group := a.groups[strings.TrimPrefix(r.form().Get("GroupId"), "sg-")]
	switch {
	case group == nil:
		return ec2Error(http.StatusBadRequest, "InvalidGroup.NotFound")
	case group.hasRule:
		return ec2Error(http.StatusBadRequest, "InvalidPermission.Duplicate")
	}
	group.hasRule = true
	return xmlReply("<return>true</return>")
}
