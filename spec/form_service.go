package spec

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

var portNumber = integer(1, 65535)

var portObject = object[Port]{
	name: "port",
	keys: func(p *Port) []key {
		return []key{
			field("local_port", &p.LocalPort, portNumber, "The port on your machine. The default is any free one."),
			field("container_port", &p.ContainerPort, portNumber, "The port in the job."),
		}
	},
	short: func(v value, p *Port) {
		local, container, mapped := strings.Cut(v.Text, ":")
		if !mapped {
			p.ContainerPort = portNumber.read(v)
			p.LocalPort = p.ContainerPort
			return
		}
		if strings.TrimSpace(local) != "*" {
			p.LocalPort = portNumber.read(v.part(local))
		}
		p.ContainerPort = portNumber.read(v.part(container))
	},
	shorten: func(p Port) string {
		container := strconv.Itoa(p.ContainerPort)
		switch p.LocalPort {
		case p.ContainerPort:
			return container
		case 0:
			return "*:" + container
		}
		return strconv.Itoa(p.LocalPort) + ":" + container
	},
	check: func(v value, p *Port) {
		if p.ContainerPort == 0 {
			v.require("container_port", "give the port that the job listens on")
		}
	},
}

var ports = distinct(listOf(portObject.form()), func(p Port) string {
	if p.LocalPort == 0 {
		return ""
	}
	return strconv.Itoa(p.LocalPort)
}, "forward each local port once")

// servicePort takes a mapping too, of which only the container's side matters.
var servicePort = form[int]{
	read:   func(v value) int { return portObject.read(v).ContainerPort },
	write:  portNumber.write,
	schema: portObject.schema,
}

var (
	urlPath     = matching(`^/(\$\{\{[^}]*\}\}|\S)*$`, "a URL's path", "start it with /, as in /health, and write a space as %20")
	modelType   = enum("a type of model", nil, "chat")
	modelFormat = enum("a model's format", map[string]string{"tgi": "tgi"}, "openai")
)

const tgiFix = "serve OpenAI's API, as TGI does under /v1, and write model: NAME"

var model = optional(object[Model]{
	keys: func(m *Model) []key {
		return []key{
			field("name", &m.Name, lineText, "The name that clients ask for."),
			field("prefix", &m.Prefix, urlPath, "The path of the API. The default is /v1."),
			inert("type", modelType, "Always chat.", func(value, string) {}),
			inert("format", modelFormat, "Always openai.", func(v value, format string) {
				if format == "tgi" {
					v.refuse("the tgi model format", tgiFix)
				}
			}),
			unsupported("chat_template", "chat_template of the tgi model format", tgiFix),
			unsupported("eos_token", "eos_token of the tgi model format", tgiFix),
		}
	},
	short: func(v value, m *Model) { m.Name = lineText.read(v) },
	shorten: func(m Model) string {
		if m.Prefix != "" {
			return ""
		}
		return m.Name
	},
	check: func(v value, m *Model) {
		if m.Name == "" {
			v.require("name", "give the name that clients ask for")
		}
	},
}.form())

var (
	headerName  = matching("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$", "a header's name", "write it like X-API-Key")
	headerValue = withReferences(inCredential, exactText.then(func(v value, text string) string {
		if strings.ContainsAny(text, "\r\n") {
			v.fail("a header's value holds a line break", "write it on one line")
		}
		return text
	}))
)

var headers = listOf(object[Header]{
	keys: func(h *Header) []key {
		return []key{field("name", &h.Name, headerName, "The header's name."), field("value", &h.Value, headerValue, "Its value.")}
	},
	check: func(v value, _ *Header) { v.require("name", "write each header as {name: NAME, value: VALUE}") },
}.form())

var (
	probeType   = enum("a type of probe", nil, "http")
	probeMethod = enum[Method]("an HTTP method", nil, "get", "post", "put", "delete", "patch", "head")
	probeTime   = duration(10 * time.Millisecond)
)

var probeList = listOf(object[Probe]{
	name: "probe",
	keys: func(p *Probe) []key {
		return []key{
			inert("type", probeType, "Always http.", func(value, string) {}),
			field("url", &p.URL, withReferences(inCredential, urlPath), "The path to request. The default is /."),
			field("method", &p.Method, probeMethod, "The default is get."),
			field("headers", &p.Headers, headers, "The request's headers."),
			field("body", &p.Body, withReferences(inCredential, exactText), "The request's body."),
			field("timeout", &p.Timeout, probeTime, "How long to wait for the reply. The default is 10s."),
			field("interval", &p.Interval, probeTime, "The time between requests. The default is 15s."),
			field("ready_after", &p.ReadyAfter, integer(1, maxCount), "The passes in a row that make a replica ready. The default is 1."),
			field("until_ready", &p.UntilReady, boolean, "Whether probing ends once the replica is ready."),
			field("restart_after", &p.RestartAfter, limit(time.Second), "How long a replica that was ready may fail it before being restarted. The default is off."),
		}
	},
	check: func(v value, p *Probe) {
		if p.Body != "" && slices.Contains([]Method{"", "get", "head"}, p.Method) {
			v.get("body").key().fail("a get or head request has no body", "add method: post")
		}
		if p.UntilReady && !p.RestartAfterOrDefault().IsOff() {
			v.exclude("restart_after", "remove until_ready, which ends the probing", "until_ready")
		}
	},
}.form())

// probes keeps an empty list, which turns off the probe that a model implies.
var probes = probeList.then(func(_ value, stated []Probe) []Probe { return append([]Probe{}, stated...) })

func (r *Run) serviceKeys() []key {
	return []key{
		field("port", &r.Port, servicePort, "The port that the service listens on."),
		field("replicas", &r.Replicas, replicas, "The number of copies, or a range such as 0..4 for scaling to choose from. The default is 1."),
		field("scaling", &r.Scaling, scaling, "How the number of replicas follows the load."),
		field("rate_limits", &r.RateLimits, rateLimits, "How many requests each caller may send."),
		field("model", &r.Model, model, "The model that the service offers through OpenAI's API."),
		field("auth", &r.Auth, optional(boolean), "Whether requests need a Berth token. The default is true."),
		field("strip_prefix", &r.StripPrefix, optional(boolean), "Whether the proxy removes its path prefix. The default is true."),
		field("probes", &r.Probes, probes, "Requests that a replica must pass before it gets traffic."),
		inert("gateway", exactText, "Has no effect: the server gives each service an address of its own.", func(v value, _ string) {
			if !v.asksForNothing() {
				v.key().warn("Berth needs no gateway: the service gets an address of its own beneath the server's --service-domain", "remove it")
			}
		}),
		inert("https", exactText, "Has no effect: a service has HTTPS if the server has.", func(v value, _ string) {
			if v.Kind == document.Scalar && v.word() != "auto" && boolean.read(v) {
				v.key().warn("https has no effect: the service has HTTPS if the server has", "remove it")
			}
		}),
		unsupported("groups", "replica groups", "make each group a service of its own"),
		unsupported("router", "routers", "run the router as a service of its own"),
	}
}
