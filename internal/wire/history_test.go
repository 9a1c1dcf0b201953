package wire_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/berth-run/berth/"

// loadWire reads the package's types from the compiler's output.
func loadWire(t *testing.T) *types.Package {
	listed, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", ".").Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	loaded, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(module + "internal/wire")
	require.NoError(t, err)
	return loaded
}

// reach adds Berth's named types that a type's JSON is made of.
func reach(t types.Type, found map[*types.TypeName]bool) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			reach(argument, found)
		}
		if name := t.Obj(); !found[name] && name.Pkg() != nil && strings.HasPrefix(name.Pkg().Path(), module) {
			found[name] = true
			reach(t.Underlying(), found)
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() {
				reach(field.Type(), found)
			}
		}
	case interface{ Elem() types.Type }:
		reach(t.Elem(), found)
	}
}

func commentOf(t *testing.T, name *types.TypeName) string {
	paths, err := filepath.Glob(filepath.Join("../..", strings.TrimPrefix(name.Pkg().Path(), module), "*.go"))
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if d, ok := declaration.(*ast.GenDecl); ok && d.Tok == token.TYPE && d.Specs[0].(*ast.TypeSpec).Name.Name == name.Name() {
				return d.Doc.Text()
			}
		}
	}
	return ""
}

// Whoever changes such a type must learn from its comment that running workflows depend on its JSON.
func TestEveryTypeThatEntersAHistoryIsMarked(t *testing.T) {
	scope, found := loadWire(t).Scope(), map[*types.TypeName]bool{}
	for _, name := range scope.Names() {
		reach(scope.Lookup(name).Type(), found)
	}
	var unmarked []string
	for name := range found {
		wholly := name.Pkg().Name() == "wire" || name.Pkg().Name() == "placement" // their package comments say so
		if !wholly && !strings.Contains(commentOf(t, name), "Histories hold it.") {
			unmarked = append(unmarked, strings.TrimPrefix(name.Pkg().Path(), module)+" "+name.Name())
		}
	}
	require.Greater(t, len(found), 50)
	require.Empty(t, unmarked, "add `Histories hold it.` to the comment of each")
}
