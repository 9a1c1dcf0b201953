package web

// standing orders callers by their rights. Each may do all that those before it may.
type standing int

const (
	anybody      standing = iota // has no token
	signedIn                     // is an admin of another project only
	viewer                       // is a viewer of main
	user                         // is a user of main
	owner                        // is a user of main, and submitted the run named theirs
	projectAdmin                 // is an admin of main
	serverAdmin
)

// rule says who may use a route. See accessRig.fill for the {words} in a path or a body.
type rule struct {
	// line is a request that succeeds for whoever has the standing, and status is its answer.
	line, body string
	needs      standing
	status     int
}

const fleetConfig = "type: fleet\nname: lab\nnodes: 0..1\n"

// rules has an entry for every route.
var rules = []rule{
	{"POST P/runs", task, user, 201},
	{"GET P/runs", "", viewer, 200},
	{"GET P/runs/theirs", "", viewer, 200},
	{"PUT P/runs/theirs", task, owner, 200},
	{"PATCH P/runs/theirs", `{"priority":7}`, owner, 200},
	{"DELETE P/runs/theirs", "", owner, 204},
	{"POST P/runs/theirs/stop", "", owner, 202},
	{"POST P/runs/theirs/retry", "", owner, 202},
	{"GET P/runs/theirs/logs", "", viewer, 200},
	{"GET P/runs/theirs/ssh", "", owner, 426},
	{"GET P/runs/theirs/why", "", viewer, 200},
	{"GET P/runs/theirs/jobs", "", viewer, 200},
	{"GET P/runs/theirs/usage", "", viewer, 200},
	{"GET P/queue", "", viewer, 200},
	{"GET P/events", "", viewer, 200},
	{"POST P/plan", task, user, 200},
	{"POST P/plan", fleetConfig, projectAdmin, 200},
	{"POST P/offers", task, viewer, 200},

	{"POST P/fleets", fleetConfig, projectAdmin, 202},
	{"GET P/fleets", "", viewer, 200},
	{"GET P/fleets/lab", "", viewer, 200},
	{"DELETE P/fleets/lab", "", projectAdmin, 202},
	{"POST P/fleets/lab/drain", `{"evict":true}`, projectAdmin, 202},
	{"POST P/fleets/lab/undrain", "", projectAdmin, 202},
	{"POST P/fleets/lab/accept", `{"instance":"lab-0"}`, projectAdmin, 202},
	{"POST P/fleets/lab/trust", `{"instance":"lab-0"}`, projectAdmin, 202},
	{"GET P/timeline", "", viewer, 200},
	{"GET P/cost", "", viewer, 200},
	{"GET P/cost?format=csv", "", viewer, 200},
	{"GET P/strays", "", projectAdmin, 200},

	{"GET P/secrets", "", user, 200},
	{"GET P/secrets/{secret}", "", user, 200},
	{"PUT P/secrets/{secret}", `{"value":"new"}`, projectAdmin, 200},
	{"DELETE P/secrets/{secret}", "", projectAdmin, 204},
	{"PUT P/uploads/{hash}", "{archive}", user, 201},
	{"HEAD P/uploads/{hash}", "", user, 200},

	{"GET V/whoami", "", signedIn, 200},
	{"POST V/signin-links", "", signedIn, 201},
	{"GET V/users", "", serverAdmin, 200},
	{"POST V/users", `{"name":"{fresh}"}`, serverAdmin, 201},
	{"PATCH V/users/{member}", `{"admin":true}`, serverAdmin, 200},
	{"DELETE V/users/{member}", "", serverAdmin, 204},
	{"GET V/users/{self}/tokens", "", signedIn, 200},
	{"GET V/users/{member}/tokens", "", serverAdmin, 200},
	{"POST V/users/{self}/tokens", "", signedIn, 201},
	{"POST V/users/{member}/tokens", "", serverAdmin, 201},
	{"DELETE V/users/{self}/tokens/{own-token}", "", signedIn, 204},
	{"DELETE V/users/bystander/tokens/{their-token}", "", serverAdmin, 204},
	{"GET V/projects", "", signedIn, 200},
	{"POST V/projects", `{"name":"{fresh}"}`, serverAdmin, 201},
	{"DELETE V/projects/{empty-project}", "", serverAdmin, 204},
	{"GET P/members", "", viewer, 200},
	{"PUT P/members/{member}", `{"role":"admin"}`, projectAdmin, 200},
	{"DELETE P/members/{member}", "", projectAdmin, 204},
	{"GET P/audit", "", projectAdmin, 200},
	{"GET V/audit", "", serverAdmin, 200},

	{"GET /proxy/services/main/{service}/", "", viewer, 503},
	{"HEAD /proxy/services/main/{service}/", "", viewer, 503},
	{"POST /proxy/services/main/{service}/", "", viewer, 503},
	{"PUT /proxy/services/main/{service}/", "", viewer, 503},
	{"PATCH /proxy/services/main/{service}/", "", viewer, 503},
	{"DELETE /proxy/services/main/{service}/", "", viewer, 503},
	{"OPTIONS /proxy/services/main/{service}/", "", viewer, 503},
	{"GET /proxy/models/main/models", "", viewer, 200},
	{"POST /proxy/models/main/chat/completions", "no model", viewer, 400},
	{"POST /proxy/models/main/completions", "no model", viewer, 400},
	{"POST /proxy/models/main/embeddings", "no model", viewer, 400},
	{"GET /proxy/models/main/v1/models", "", viewer, 200},
	{"POST /proxy/models/main/v1/chat/completions", "no model", viewer, 400},
	{"POST /proxy/models/main/v1/completions", "no model", viewer, 400},
	{"POST /proxy/models/main/v1/embeddings", "no model", viewer, 400},

	{"GET /healthz", "", anybody, 200},
	{"GET /metrics", "", signedIn, 200},
	{"GET V/openapi.json", "", signedIn, 200},
	{"GET V/berth.schema.json", "", signedIn, 200},
	{"GET V/temporal/env", "", serverAdmin, 200},
	{"GET /temporal", "", anybody, 303},
	{"GET /temporal/api/v1/namespaces", "", serverAdmin, 200},
	{"HEAD /temporal/", "", serverAdmin, 200},
	{"POST /temporal/api/v1/x", "", serverAdmin, 200},
	{"PUT /temporal/api/v1/x", "", serverAdmin, 200},
	{"PATCH /temporal/api/v1/x", "", serverAdmin, 200},
	{"DELETE /temporal/api/v1/x", "", serverAdmin, 200},

	{"GET /assets/{asset}", "", anybody, 200},
	{"GET /signin?code={link}", "", anybody, 303},
	{"POST /signin", "code={link}", anybody, 303},
	{"POST /signin", "token=" + adminToken, anybody, 303},
	{"POST /signout", "", anybody, 303},
	{"GET /live?project=main", "", viewer, 200},
	{"GET /?project=main", "", viewer, 200},
	{"GET /queue?project=main", "", viewer, 200},
	{"GET /runs/new?project=main", "", user, 200},
	{"POST /runs/new?project=main", "yaml={task}", user, 303},
	{"POST /runs/new/check?project=main", "yaml={task}", user, 200},
	{"POST /runs/new/plan?project=main", "yaml={task}", user, 200},
	{"GET /runs/theirs?project=main", "", viewer, 200},
	{"GET /runs/theirs/log?project=main", "", viewer, 200},
	{"POST /runs/theirs/stop?project=main", "", owner, 303},
	{"POST /runs/theirs/retry?project=main", "", owner, 303},
	{"POST /runs/theirs/priority?project=main", "priority=9", owner, 303},
	{"GET /fleets?project=main", "", viewer, 200},
	{"POST /fleets/drain?project=main", "fleet=lab", projectAdmin, 303},
	{"POST /fleets/undrain?project=main", "fleet=lab", projectAdmin, 303},
	{"POST /fleets/accept?project=main", "fleet=lab&instance=lab-0", projectAdmin, 303},
	{"GET /timeline?project=main", "", viewer, 200},
	{"GET /offers?project=main", "", viewer, 200},
	{"GET /costs?project=main", "", viewer, 200},
	{"GET /costs.csv?project=main", "", viewer, 200},
	{"GET /secrets?project=main", "", user, 200},
	{"POST /secrets/set?project=main", "secret={fresh}&value=new", projectAdmin, 303},
	{"POST /secrets/delete?project=main", "name={secret}", projectAdmin, 303},
	{"GET /members?project=main", "", viewer, 200},
	{"POST /members/add?project=main", "member={stranger}&role=viewer", projectAdmin, 303},
	{"POST /members/delete?project=main", "user={member}", serverAdmin, 303},
	{"POST /members/set?project=main", "member={member}&role=admin", projectAdmin, 303},
	{"POST /members/remove?project=main", "member={member}", projectAdmin, 303},
	{"POST /members/create?project=main", "user={fresh}&role=viewer", serverAdmin, 200},
	{"POST /members/project?project=main", "name={fresh}", serverAdmin, 303},
	{"GET /audit?project=main", "", projectAdmin, 200},
	{"GET /tokens", "", signedIn, 200},
	{"GET /tokens?user=bystander", "", serverAdmin, 200},
	{"POST /tokens/create?user=bystander", "name=laptop", serverAdmin, 200},
	{"POST /tokens/revoke?user=bystander", "token={their-token}", serverAdmin, 303},
	{"POST /tokens/create", "name=laptop", signedIn, 200},
	{"POST /tokens/revoke", "token={own-token}", signedIn, 303},
}
