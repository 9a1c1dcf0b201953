package spec

//go:generate go test -run TestSchemaIsCurrent -update

// schema is the part of JSON Schema that describes the language to editors. The test that keeps
// schema/berth.schema.json current assembles the file from it.
type schema struct {
	// name moves the schema into the file's definitions.
	name string

	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Values describes every value of a map whose keys are the user's own.
	Values     map[string]*schema `json:"patternProperties,omitempty"`
	OthersToo  *bool              `json:"additionalProperties,omitempty"`
	AnyOf      []*schema          `json:"anyOf,omitempty"`
	Required   []string           `json:"required,omitempty"`
	If         *schema            `json:"if,omitempty"`
	Then       *schema            `json:"then,omitempty"`
	Conditions []*schema          `json:"allOf,omitempty"`
}

// scalarTypes are what an editor's YAML parser may make of text that is not quoted.
var scalarTypes = []string{"string", "number", "boolean"}

func ofType(types ...string) func() *schema {
	return func() *schema { return &schema{Type: types} }
}

func (o object[T]) schema() *schema {
	s := &schema{name: o.name, Type: []string{"object"}, Properties: map[string]*schema{}, OthersToo: new(false)}
	if o.short != nil {
		s.Type = append(s.Type, scalarTypes...)
	}
	for _, k := range o.keys(new(T)) {
		if k.schema != nil {
			s.Properties[k.name] = k.schema()
			s.Properties[k.name].Description = k.doc
		}
	}
	return s
}
