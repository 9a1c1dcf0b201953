package schema

import _ "embed" // for OpenAPI

// OpenAPI describes the HTTP API, in OpenAPI 3.0.
//
//go:embed openapi.json
var OpenAPI []byte
