package planted

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"
)

// A build takes longer than most searches. So the bugs share one, in which each function
// that has a bug begins with a copy of its body, bug and all, behind a switch of package probe.

const probeImport = `; import plantedProbe "github.com/synod/synod/internal/sim/mutants/probe"`

// An insertion is text to be put into a file, before the byte at some offset.
type insertion struct {
	at   int
	text string
}

// switched returns the text of each file with its bugs behind switches, which are numbered
// as the bugs are. It leaves out those that change more than one function's body.
func switched(t *testing.T, bugs []bug) (texts map[string]string, leftOut []string) {
	t.Helper()
	texts, insertions := map[string]string{}, map[string][]insertion{}
	for id, b := range bugs {
		path, source := b.source(t)
		_, patched := b.patch(t)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		copied, ok := switchedCopy(file, source, patched, id)
		if !ok {
			leftOut = append(leftOut, b.name)
			continue
		}
		if insertions[path] == nil {
			texts[path], insertions[path] = source, []insertion{{int(file.Name.End() - file.FileStart), probeImport}}
		}
		insertions[path] = append(insertions[path], copied)
	}
	for path, all := range insertions {
		slices.SortFunc(all, func(a, b insertion) int { return cmp.Compare(b.at, a.at) })
		for _, each := range all {
			texts[path] = texts[path][:each.at] + each.text + texts[path][each.at:]
		}
	}
	return texts, leftOut
}

// switchedCopy finds the function outside whose body the source and the patched source are equal.
func switchedCopy(file *ast.File, source, patched string, id int) (_ insertion, ok bool) {
	offset := func(p token.Pos) int { return int(p - file.FileStart) }
	for _, decl := range file.Decls {
		fn, isFunc := decl.(*ast.FuncDecl)
		if !isFunc {
			continue
		}
		before, after := source[:offset(fn.Body.Pos())], source[offset(fn.Body.End()):]
		rest, sameBefore := strings.CutPrefix(patched, before)
		body, sameAfter := strings.CutSuffix(rest, after)
		if !sameBefore || !sameAfter {
			continue
		}
		results := source[offset(fn.Type.Params.End()):len(before)]
		call := "func()" + results + body + "()"
		if _, err := parser.ParseExpr(call); err != nil {
			break // the patch declares something more
		}
		if fn.Type.Results == nil {
			call += "; return"
		} else {
			call = "return " + call
		}
		return insertion{len(before) + 1, fmt.Sprintf("if !plantedProbe.Keep(%d) { %s };", id, call)}, true
	}
	return insertion{}, false
}

func TestABugIsSwitchedOnlyWithinOneBody(t *testing.T) {
	const source = "package p\n\nconst limit = 1\n\nfunc f() {}\n\nfunc g(x int) (y int) { return x + limit }\n"
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, new, want string }{
		{"x + limit", "x", "if !plantedProbe.Keep(7) { return func() (y int) { return x }() };"},
		{"f() {}", "f() { g(1) }", "if !plantedProbe.Keep(7) { func() { g(1) }(); return };"},
		{"limit = 1", "limit = 2", ""},
		{"(x int)", "(x uint)", ""},
		{"f() {}", "f() { h() }\nfunc h() {}", ""},
	} {
		if got, ok := switchedCopy(file, source, strings.Replace(source, c.old, c.new, 1), 7); got.text != c.want || ok != (c.want != "") {
			t.Errorf("with %q for %q the copy is %q, %v; want %q", c.new, c.old, got.text, ok, c.want)
		}
	}
}
