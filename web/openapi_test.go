package web

import (
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/schema"
	"github.com/berth-run/berth/spec"
)

var description = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(schema.OpenAPI) })

var describedRoutes = sync.OnceValues(func() (routers.Router, error) {
	doc, err := description()
	if err != nil {
		return nil, err
	}
	openapi3filter.RegisterBodyDecoder("application/x-tar", openapi3filter.FileBodyDecoder)
	return legacy.NewRouter(doc) // which also validates the description
})

// checkAgainstOpenAPI checks a reply to a described route, and also the request if it was accepted.
func checkAgainstOpenAPI(t testing.TB, requestBody string, got reply) {
	t.Helper()
	router, err := describedRoutes()
	require.NoError(t, err)
	request := got.Request.Clone(t.Context())
	route, parameters, err := router.FindRoute(request)
	if err != nil {
		return // a page, or no route at all
	}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true,
	}}
	if got.StatusCode < 300 {
		for name := range request.URL.Query() {
			require.NotNil(t, route.Operation.Parameters.GetByInAndName("query", name), "%s does not describe %s", route.Path, name)
		}
		if body := route.Operation.RequestBody; body != nil {
			request.Header.Set("Content-Type", slices.Max(slices.Collect(maps.Keys(body.Value.Content)))) // YAML if it may be
		}
		request.Body = io.NopCloser(strings.NewReader(requestBody))
		require.NoError(t, openapi3filter.ValidateRequest(t.Context(), input))
	}
	output := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: got.StatusCode, Header: got.Header, Options: input.Options}
	require.NoError(t, openapi3filter.ValidateResponse(t.Context(), output.SetBodyBytes([]byte(got.text))), "%s %s", request.Method, request.URL)
}

func describedOperations(t *testing.T) (operations []string) {
	doc, err := description()
	require.NoError(t, err)
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			operations = append(operations, method+" "+path)
		}
	}
	return operations
}

func TestOpenAPIHasExactlyTheRoutesThatAreServed(t *testing.T) {
	var served []string
	for _, route := range newRig(t).routes {
		if route.Method != echo.RouteNotFound && (strings.HasPrefix(route.Path, "/api/") || route.Path == "/healthz" || route.Path == "/metrics") {
			served = append(served, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(strings.Replace(route.Path, "*", ":path", 1), "{$1}"))
		}
	}
	assert.ElementsMatch(t, served, describedOperations(t))
}

func TestTheManualNamesEveryRoute(t *testing.T) {
	manual, err := os.ReadFile("../docs/api.md")
	require.NoError(t, err)
	short := strings.NewReplacer("/api/v1/projects/{project}", "P", "/api/v1", "V")
	for _, operation := range describedOperations(t) {
		assert.Regexp(t, "`"+regexp.QuoteMeta(short.Replace(operation))+"[`?]", string(manual), operation)
	}
}

// Replies show only the fields that a test happens to fill, so the types are compared too.
func TestOpenAPISchemasHaveTheFieldsOfTheGoTypes(t *testing.T) {
	doc, err := description()
	require.NoError(t, err)
	types := map[string]reflect.Type{}
	for _, root := range []any{
		api.ScaleRequest{}, api.Traffic{},
		api.Run{}, api.RunPatch{}, api.StopRequest{}, api.Event{}, api.Usage{}, api.Queue{}, api.Plan{},
		api.Fleet{}, api.InstanceRequest{}, api.Timeline{}, api.Stray{}, api.Volume{}, api.Cost{}, api.Whoami{}, api.User{},
		api.UserRequest{}, api.UserPatch{}, api.Token{}, api.TokenRequest{}, api.SignInLink{}, api.ProjectRequest{}, api.Member{},
		api.MemberRequest{}, api.Secret{}, api.SecretRequest{}, api.Upload{}, api.AuditEntry{}, api.TemporalEnv{}, api.Problem{},
		api.RerunRequest{}, api.ResultsTable{}, api.Output{}, api.BulkRequest{}, api.BulkOutcome{}, api.Policy{}, api.Pool{}, api.Budget{}, api.Share{},
	} {
		collectStructs(types, reflect.TypeOf(root))
	}
	types["Fault"] = reflect.TypeFor[spec.Problem]()
	for name, described := range doc.Components.Schemas {
		if name != "Configuration" && described.Value.Type.Is("object") {
			assert.Contains(t, types, name, "no Go type is listed for this schema")
		}
	}
	for name, goType := range types {
		require.Contains(t, doc.Components.Schemas, name)
		described := doc.Components.Schemas[name].Value
		var keys []string
		for field := range goType.Fields() {
			key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
			assert.False(t, option != "" && slices.Contains(described.Required, key), "%s.%s can be left out", name, key)
		}
		assert.ElementsMatch(t, keys, slices.Collect(maps.Keys(described.Properties)), name)
	}
}

func collectStructs(types map[string]reflect.Type, goType reflect.Type) {
	switch {
	case goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice:
		collectStructs(types, goType.Elem())
	case goType.Kind() == reflect.Struct && goType.PkgPath() == reflect.TypeFor[api.Run]().PkgPath():
		types[goType.Name()] = goType
		for field := range goType.Fields() {
			collectStructs(types, field.Type)
		}
	}
}

func TestAnUnknownParameterIsRefusedOnlyWhereItCouldHaveNarrowedAChange(t *testing.T) {
	r := newRig(t)
	const project = "/api/v1/projects/missing"
	r.admin.refused(400, "POST "+project+"/bulk?dry_run=true", "", `no parameter "dry_run"`)
	r.admin.refused(400, "POST "+project+"/runs/lr/rerun?failed=true", "", `no parameter "failed"`)
	r.admin.refused(400, "DELETE "+project+"/volumes/data?uuid=1", "", "only id")
	r.admin.refused(404, "DELETE "+project+"/volumes/data?id=1", "", "no project")
	r.admin.refused(404, "POST "+project+"/runs?trace=1", "", "no project")
}
