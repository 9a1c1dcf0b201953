// Package schema holds the formats that Berth stores and accepts: SQL migrations,
// the JSON Schema of a configuration, and the description of the HTTP API.
package schema
