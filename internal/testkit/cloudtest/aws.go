package cloudtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const awsRegion = "us-east-1"

var awsZones = []string{"us-east-1a", "us-east-1b"}

type aws struct {
	*Cloud
	groups map[string]*securityGroup // by name
}

type securityGroup struct{ hasRule bool }

func (r *request) form() url.Values {
	values, _ := url.ParseQuery(string(r.body)) // a JSON body has no fields to find
	return values
}

// filter returns the values of an EC2 filter.
func (r *request) filter(name string) []string {
	form := r.form()
	var values []string
	for i := 1; form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		for j := 1; form.Get(fmt.Sprintf("Filter.%d.Name", i)) == name && form.Has(fmt.Sprintf("Filter.%d.Value.%d", i, j)); j++ {
			values = append(values, form.Get(fmt.Sprintf("Filter.%d.Value.%d", i, j)))
		}
	}
	return values
}

func xmlReply(format string, args ...any) reply {
	return reply{status: http.StatusOK, body: "<Response>" + fmt.Sprintf(format, args...) + "</Response>"}
}

func fixed(answer reply) func(*request) reply { return func(*request) reply { return answer } }

// xmlPage writes one page of a set's items.
func xmlPage(r *request, set string, all []string) reply {
	items, next := page(all, r.form().Get("NextToken"))
	body := ""
	for _, item := range items {
		body += "<item>" + item + "</item>"
	}
	if next != "" {
		next = "<nextToken>" + next + "</nextToken>"
	}
	return xmlReply("<%s>%s</%s>%s", set, body, set, next)
}

func (a *aws) route(r *request) (Op, func(*request) reply) {
	switch r.Header.Get("X-Amz-Target") + r.form().Get("Action") {
	case "DescribeInstanceTypes":
		return Offers, a.instanceTypes
	case "DescribeInstanceTypeOfferings":
		return Offers, a.offerings
	case "DescribeSpotPriceHistory":
		return Offers, a.spotPrices
	case "AWSPriceListService.GetProducts":
		return Offers, a.products
	case "RunInstances":
		return Create, a.runInstances
	case "DescribeInstances":
		if r.form().Has("InstanceId.1") {
			return Get, a.get
		}
		return List, a.list
	case "TerminateInstances":
		return Delete, a.terminate
	}
	return Setup, a.setup(r)
}

func (a *aws) setup(r *request) func(*request) reply {
	switch r.Header.Get("X-Amz-Target") + r.form().Get("Action") {
	case "AmazonSSM.GetParameter":
		return fixed(jsonReply(http.StatusOK, object{"Parameter": object{"Value": "ami-1"}}))
	case "DescribeImages":
		return fixed(xmlReply(`<imagesSet><item><imageId>ami-1</imageId><rootDeviceName>/dev/sda1</rootDeviceName><blockDeviceMapping><item>` +
			`<deviceName>/dev/sda1</deviceName><ebs><volumeSize>75</volumeSize></ebs></item></blockDeviceMapping></item></imagesSet>`))
	case "DescribeVpcs":
		return fixed(xmlReply(`<vpcSet><item><vpcId>vpc-1</vpcId></item></vpcSet>`))
	case "DescribeSubnets":
		var subnets []string
		for _, zone := range awsZones {
			subnets = append(subnets, "<subnetId>subnet-"+zone+"</subnetId><availabilityZone>"+zone+"</availabilityZone><mapPublicIpOnLaunch>true</mapPublicIpOnLaunch>")
		}
		return fixed(xmlPage(r, "subnetSet", subnets))
	case "DescribeSecurityGroups":
		return a.describeGroup
	case "CreateSecurityGroup":
		return a.createGroup
	case "AuthorizeSecurityGroupIngress":
		return a.authorize
	case "CreatePlacementGroup":
		return fixed(xmlReply(""))
	}
	return nil
}

func (a *aws) authorized(r *request) bool {
	return strings.Contains(r.Header.Get("Authorization"), "Credential="+Secret+"/")
}

func ec2Error(status int, code string) reply {
	answer := xmlReply("<Errors><Error><Code>%s</Code><Message>The request failed</Message></Error></Errors>", code)
	answer.status = status
	return answer
}

func (a *aws) refuse(_ Op, fault Fault) reply {
	switch fault {
	case Throttle:
		return ec2Error(http.StatusServiceUnavailable, "RequestLimitExceeded")
	case SoldOut:
		return ec2Error(http.StatusInternalServerError, "InsufficientInstanceCapacity")
	case OverQuota:
		return ec2Error(http.StatusBadRequest, "VcpuLimitExceeded")
	}
	return ec2Error(http.StatusUnauthorized, "AuthFailure")
}

func awsType(o Offer) string { return fmt.Sprintf("c7i.%dxlarge", o.Number) }

func (a *aws) instanceTypes(r *request) reply {
	var items []string
	for _, o := range a.options.Offers {
		item := "<instanceType>" + awsType(o) + "</instanceType><vCpuInfo><defaultVCpus>16</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>65536</sizeInMiB></memoryInfo>"
		if o.GPUs > 0 {
			item += "<gpuInfo><gpus><item><name>H100</name><manufacturer>NVIDIA</manufacturer><count>" + strconv.Itoa(o.GPUs) +
				"</count><memoryInfo><sizeInMiB>81920</sizeInMiB></memoryInfo></item></gpus></gpuInfo>"
		}
		items = append(items, item)
	}
	return xmlPage(r, "instanceTypeSet", items)
}

func (a *aws) offerings(r *request) reply {
	var items []string
	for _, o := range a.options.Offers {
		for _, zone := range awsZones {
			items = append(items, "<instanceType>"+awsType(o)+"</instanceType><location>"+zone+"</location>")
		}
	}
	return xmlPage(r, "instanceTypeOfferingSet", items)
}

// spotPrices follows each current price with an older one.
func (a *aws) spotPrices(r *request) reply {
	const item = "<instanceType>%s</instanceType><availabilityZone>%s</availabilityZone><spotPrice>%f</spotPrice><timestamp>%d-01-01T00:00:00Z</timestamp>"
	var items []string
	for _, o := range a.options.Offers {
		items = append(items, fmt.Sprintf(item, awsType(o), awsZones[0], o.Price/2, 2026), fmt.Sprintf(item, awsType(o), awsZones[0], 99.0, 2025))
	}
	return xmlPage(r, "spotPriceHistorySet", items)
}

// products lists a capacity block beside each on-demand price.
func (a *aws) products(r *request) reply {
	var all []string
	for _, o := range a.options.Offers {
		for i, market := range []string{"OnDemand", "CapacityBlock"} {
			price := object{"pricePerUnit": object{"USD": fmt.Sprintf("%.10f", o.Price+float64(99*i))}}
			all = append(all, jsonReply(0, object{
				"product": object{"attributes": object{"instanceType": awsType(o), "marketoption": market}},
				"terms":   object{"OnDemand": object{"SKU.TERM": object{"priceDimensions": object{"SKU.TERM.RATE": price}}}},
			}).body)
		}
	}
	var body struct{ NextToken string }
	_ = json.Unmarshal(r.body, &body) // no token means the first page
	list, next := page(all, body.NextToken)
	return jsonReply(http.StatusOK, object{"PriceList": list, "NextToken": orNull(next)})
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
