package spec

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

const schemaPath = "../schema/berth.schema.json"

var update = flag.Bool("update", false, "rewrite "+schemaPath)

type schemaFile struct {
	Dialect string `json:"$schema"`
	Title   string `json:"title"`
	schema
	Definitions map[string]*schema `json:"definitions"`
}

func buildSchema() schemaFile {
	file := schemaFile{Dialect: "http://json-schema.org/draft-07/schema#", Title: "Berth configuration", Definitions: map[string]*schema{}}
	file.Type, file.Required = []string{"object"}, []string{"type"}
	file.Properties = map[string]*schema{"type": namedType.schema()}
	for _, s := range []*schema{runObject(TypeTask).schema(), runObject(TypeService).schema(), runObject(TypeDevEnvironment).schema(), fleetObject.schema(), volumeObject.schema(), policyObject.schema(), poolObject.schema()} {
		isType := &schema{Required: []string{"type"}, Properties: map[string]*schema{"type": {Enum: []string{s.name}}}}
		file.Conditions = append(file.Conditions, &schema{If: isType, Then: file.define(s)})
	}
	return file
}

// define moves the named schemas in s to the file's definitions, and returns what stands for s.
func (f schemaFile) define(s *schema) *schema {
	if s == nil {
		return nil
	}
	s.Items = f.define(s.Items)
	for name, property := range s.Properties {
		s.Properties[name] = f.define(property)
	}
	for i, choice := range s.AnyOf {
		s.AnyOf[i] = f.define(choice)
	}
	if s.name == "" {
		return s
	}
	reference := &schema{Ref: "#/definitions/" + s.name, Description: s.Description}
	s.Description, f.Definitions[s.name] = "", s
	return reference
}

func TestSchemaIsCurrent(t *testing.T) {
	want, err := json.MarshalIndent(buildSchema(), "", "  ")
	require.NoError(t, err)
	want = append(want, '\n')
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, want, 0o644))
	}
	got, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "the schema is stale: run go generate ./spec")
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	validate := func(text []byte) error {
		var document any
		require.NoError(t, yaml.Unmarshal(text, &document))
		return compiled.Validate(document)
	}
	for path, data := range samples(t) {
		require.NoError(t, validate(data), path)
		canonical, err := json.Marshal(mustParse(t, string(data)))
		require.NoError(t, err)
		require.NoError(t, validate(canonical), "canonical form of %s", path)
	}
	for _, text := range []string{"name: aa", task + "comands: [ls]", task + "port: 80", task + "priority: 101",
		task + "resources: {gpu: {cont: 1}}", service + "scaling: {metric: cpu}", cloud + "placement: near"} {
		require.Error(t, validate([]byte(text)), text)
	}
}

// jsonKeys adds the JSON names of a type's fields, and of every type within it.
func jsonKeys(t reflect.Type, keys map[string]bool, seen map[reflect.Type]bool) {
	switch {
	case seen[t]:
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		jsonKeys(t.Elem(), keys, seen)
	case t.Kind() == reflect.Struct:
		seen[t] = true
		for f := range t.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
				keys[name] = true
			}
			jsonKeys(f.Type, keys, seen)
		}
	}
}

func TestEveryFieldIsInTheSchemaAndTheManual(t *testing.T) {
	keys := map[string]bool{}
	jsonKeys(reflect.TypeFor[Config](), keys, map[reflect.Type]bool{})
	published, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	manual, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		require.True(t, bytes.Contains(published, []byte(`"`+key+`": {`)), "the schema lacks %s", key)
		require.True(t, regexp.MustCompile("`[^`\n]*\\b"+key+"\\b[^`\n]*`").Match(manual), "the manual lacks %s", key)
	}
}
