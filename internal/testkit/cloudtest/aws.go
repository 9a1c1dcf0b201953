package cloudtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const awsRegion = "us-east-1"

var awsZones = []string{"us-east-1a", "us-east-1b"}

type aws struct {
	*Cloud
	groups map[string]*securityGroup // by name
	// tokens has the request that each client token is bound to.
	tokens map[string]string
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

// awsFilters are the filters that each action implements.
var awsFilters = map[string][]string{
	"DescribeInstances": {"tag:Name", "instance-state-name"}, "DescribeVpcs": {"is-default"}, "DescribeSubnets": {"vpc-id", "subnet-id"},
	"DescribeRouteTables": {"vpc-id"}, "DescribeSecurityGroups": {"vpc-id", "group-name"}, "DescribeImages": {"name", "architecture", "state"},
	"DescribeVolumes": {"tag:Name"},
}

func (a *aws) route(r *request) (Op, func(*request) reply) {
	form := r.form()
	for i := 1; form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		if !slices.Contains(awsFilters[form.Get("Action")], form.Get(fmt.Sprintf("Filter.%d.Name", i))) {
			return "", nil
		}
	}
	if slices.Contains(a.options.Denied, form.Get("Action")) {
		return Setup, fixed(ec2Error(http.StatusForbidden, "UnauthorizedOperation"))
	}
	switch r.Header.Get("X-Amz-Target") + form.Get("Action") {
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
	case "CreateVolume", "DescribeVolumes", "DeleteVolume", "AttachVolume", "DetachVolume":
		return a.routeVolumes(r)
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
		return a.subnets
	case "DescribeRouteTables":
		return a.routeTables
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
	return ec2Refusal(status, code, "The request of arn:aws:iam::123456789012:user/owner failed")
}

func ec2Refusal(status int, code, message string) reply {
	answer := xmlReply("<Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors>", code, message)
	answer.status = status
	return answer
}

func (a *aws) refuse(op Op, fault Fault) reply {
	switch {
	case fault == Throttle:
		return ec2Error(http.StatusServiceUnavailable, "RequestLimitExceeded")
	case fault == SoldOut && op == CreateVolume:
		return ec2Error(http.StatusInternalServerError, "InsufficientVolumeCapacity")
	case fault == SoldOut:
		return ec2Error(http.StatusInternalServerError, "InsufficientInstanceCapacity")
	case fault == OverQuota && op == CreateVolume:
		return ec2Error(http.StatusBadRequest, "VolumeLimitExceeded")
	case fault == OverQuota:
		return ec2Error(http.StatusBadRequest, "VcpuLimitExceeded")
	}
	return ec2Error(http.StatusUnauthorized, "AuthFailure")
}

func awsType(o Offer) string { return fmt.Sprintf("%s.%dxlarge", cmp.Or(o.Family, "c7i"), o.Number) }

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
			if zone != o.NotSoldIn {
				items = append(items, "<instanceType>"+awsType(o)+"</instanceType><location>"+zone+"</location>")
			}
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

// products lists a capacity block beside each on-demand price, and gp3's price for IOPS beside that for storage.
func (a *aws) products(r *request) reply {
	var body struct {
		NextToken string
		Filters   []struct{ Field, Value string }
	}
	_ = json.Unmarshal(r.body, &body) // no token means the first page
	var all []string
	add := func(usd float64, attributes object) {
		attributes["regionCode"] = awsRegion
		if slices.ContainsFunc(body.Filters, func(f struct{ Field, Value string }) bool { return attributes[f.Field] != f.Value }) {
			return
		}
		price := object{"pricePerUnit": object{"USD": fmt.Sprintf("%.10f", usd)}}
		all = append(all, jsonReply(0, object{
			"product": object{"attributes": attributes},
			"terms":   object{"OnDemand": object{"SKU.TERM": object{"priceDimensions": object{"SKU.TERM.RATE": price}}}},
		}).body)
	}
	for _, o := range a.options.Offers {
		for i, market := range []string{"OnDemand", "CapacityBlock"} {
			add(o.Price+float64(99*i), object{
				"instanceType": awsType(o), "marketoption": market, "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used",
			})
		}
	}
	add(gp3PerGBMonth, object{"productFamily": "Storage", "volumeApiName": "gp3"})
	add(0.005, object{"productFamily": "System Operation", "volumeApiName": "gp3"})
	list, next := page(all, body.NextToken)
	return jsonReply(http.StatusOK, object{"PriceList": list, "NextToken": orNull(next)})
}
