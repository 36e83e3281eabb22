package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Each case is two versions of a package, which may use the types of sampleInternals.
func TestWhatBreaksAnAPI(t *testing.T) {
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F()", "func f()", true},
		{"func F(int)", "func F(int64)", true},
		{"func F([]int)", "func F(...int)", true},
		{"func F() chan int", "func F() <-chan int", true},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", true},
		{"const C = 1", "const C = 2", true},
		{"const C = 1", "const C int = 1", true},
		{"var V error", "var V string", true},
		{"type T int", "type T uint", true},
		{"type T struct{ A, B int }", "type T struct{ A int }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type T struct{ *t }; type t struct{ A int }", "type T struct{ *t }; type t struct{}", true},
		{"type T struct{ t }; type t int; func (t) M()", "type T struct{ t }; type t int", true},
		{"type T int; func (T) M()", "type T int; func (*T) M()", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type I interface{ A() }", "type I interface{ A(); b() }", true},
		{"type I interface{ A() }", "type I interface{ A(int) }", true},
		{"type T = in.Plain", "type T = in.WithoutField", true},
		{"type T = in.Plain", "type T = in.WithoutMethod", true},

		{"func F()", "func F(); func G()", false},
		{"type T struct{ a int }", "type T struct{ b []int }", false},
		{"func F(a func(b int)) (c int)", "func F(func(int)) int", false},
		{"func F[T any](T) {}", "func F[U interface{}](U) {}", false},
		{"type T struct{ A int }", "type T struct{ B, A, c int }; func (T) M()", false},
		{"type I interface{ A(); b() }", "type I interface{ A(); b(); C() }", false},
		{"type T = in.Plain; func F(in.Plain)", "type T struct{ A int }; func (T) M(); func F(T)", false},
	} {
		before, _ := sampleAPI(t, c.before)
		after, unnamed := sampleAPI(t, c.after)
		if gone := without(before, after); len(gone) > 0 != c.breaks || len(unnamed) > 0 {
			t.Errorf("from %s to %s: gone are %q, and unnamed %q", c.before, c.after, gone, unnamed)
		}
	}
}

func TestTypesWithoutAPublicNameAreFound(t *testing.T) {
	for _, source := range []string{
		"func F(in.Plain)",
		"func F() map[int][]*t; type t int",
		"type T struct{ A func(in.Plain) }",
		"type T = in.Holder",
		"var V struct{ A in.Plain }",
	} {
		if _, unnamed := sampleAPI(t, source); len(unnamed) != 1 {
			t.Errorf("in %s the unnamed are %q; want one", source, unnamed)
		}
	}
}

const sampleInternals = `
	type Plain struct{ A int };         func (Plain) M()
	type WithoutField struct{};         func (WithoutField) M()
	type WithoutMethod struct{ A int }
	type Holder struct{ P Plain }`

type onlyImport struct{ pkg *types.Package }

func (i onlyImport) Import(string) (*types.Package, error) { return i.pkg, nil }

func sampleAPI(t *testing.T, source string) (lines, unnamed []string) {
	t.Helper()
	cfg := types.Config{IgnoreFuncBodies: true}
	check := func(path, source string) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := cfg.Check(path, files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return pkg
	}
	cfg.Importer = onlyImport{check("sample/internal/in", "package in"+sampleInternals)}
	pkg := check("sample", `package sample; import "sample/internal/in"; `+source)
	api, unnamed := exportedAPI([]*packages.Package{{Name: "sample", Types: pkg}})
	return api["sample"], unnamed
}
