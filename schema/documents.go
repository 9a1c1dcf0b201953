package schema

import _ "embed" // for the documents

// OpenAPI describes the HTTP API, in OpenAPI 3.0.
//
//go:embed openapi.json
var OpenAPI []byte

// Configuration describes every type of configuration, in JSON Schema.
//
//go:embed berth.schema.json
var Configuration []byte
