package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// The operators, which the package comment describes.
const (
	dropOperand = "drop-operand"
	dropGuard   = "drop-guard"
	flip        = "flip"
	bound       = "bound"
	removeCall  = "remove-call"
)

// enumerate lists every mutant of some packages, each before those that lie within it.
func enumerate(patterns []string) ([]*mutant, error) {
	const mode = packages.NeedName | packages.NeedModule | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Mode: mode}, patterns...)
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the packages do not compile")
	}
	var all []*mutant
	getters := findGetters(loaded)
	for _, pkg := range loaded {
		for _, file := range pkg.Syntax {
			f := finder{info: pkg.TypesInfo, getters: getters, lines: pkg.Fset.File(file.Pos())}
			text, err := os.ReadFile(f.lines.Name())
			if err != nil {
				return nil, err
			}
			if f.name, err = filepath.Rel(pkg.Module.Dir, f.lines.Name()); err != nil {
				return nil, err
			}
			f.source = &source{path: f.lines.Name(), text: string(text), imports: f.lines.Offset(file.Name.End())}
			ast.PreorderStack(file, nil, f.visit)
			identify(f.found)
			all = append(all, f.found...)
		}
	}
	return all, nil
}

// A finder applies the operators to one file.
type finder struct {
	info     *types.Info
	getters  getters
	lines    *token.File
	name     string
	source   *source
	function string // or variable, whose declaration is being visited
	found    []*mutant
}

func (f *finder) visit(node ast.Node, stack []ast.Node) bool {
	if e, ok := node.(ast.Expr); ok && f.info.Types[e].Value != nil {
		return false // a constant has to remain one
	}
	switch node := node.(type) {
	case *ast.FuncDecl:
		f.function = node.Name.Name
		if node.Recv != nil {
			f.function = strings.TrimPrefix(f.text(node.Recv.List[0].Type), "*") + "." + f.function
		}
	case *ast.ValueSpec:
		if len(stack) == 2 {
			f.function = node.Names[0].Name
		}
	case *ast.IfStmt:
		f.flip(node.Cond)
		if node.Else == nil {
			f.add(dropGuard, node.Cond, "Force(#, ", fmt.Sprintf(", %t, nil)", !f.leaves(node.Body)))
		}
	case *ast.ForStmt:
		if node.Cond != nil {
			f.flip(node.Cond)
		}
	case *ast.CaseClause:
		if s, ok := stack[len(stack)-2].(*ast.SwitchStmt); ok && s.Tag == nil {
			for _, condition := range node.List {
				f.flip(condition)
			}
		}
	case *ast.BinaryExpr:
		f.dropOperands(node, stack[len(stack)-1])
		f.moveBound(node)
	case *ast.CallExpr:
		f.removeCall(node, stack[len(stack)-1], stack[len(stack)-2])
	}
	return true
}

func (f *finder) span(from, to token.Pos) span { return span{f.lines.Offset(from), f.lines.Offset(to)} }

func (f *finder) text(node ast.Node) string { return f.source.at(f.span(node.Pos(), node.End())) }

// add notes a mutant that passes a node to a function of package probe.
func (f *finder) add(operator string, node ast.Node, before, after string) *rewrite {
	m := &mutant{
		File: filepath.ToSlash(f.name), Function: f.function, Operator: operator, Line: f.lines.Line(node.Pos()),
		Text:    strings.Join(strings.Fields(f.text(node)), " "),
		rewrite: rewrite{source: f.source, span: f.span(node.Pos(), node.End()), before: probeName + "." + before, after: after},
	}
	f.found = append(f.found, m)
	return &m.rewrite
}

func (f *finder) flip(condition ast.Expr) { f.add(flip, condition, "Flip(#, ", ")") }

// leaves reports whether a block ends with a return, a branch or a panic.
func (f *finder) leaves(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	switch last := block.List[len(block.List)-1].(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	case *ast.ExprStmt:
		call, ok := last.X.(*ast.CallExpr)
		return ok && f.panics(call)
	}
	return false
}

func (f *finder) panics(call *ast.CallExpr) bool {
	return typeutil.Callee(f.info, call) == types.Universe.Lookup("panic")
}

// dropOperands takes a chain such as a && b && c as a whole.
func (f *finder) dropOperands(chain *ast.BinaryExpr, parent ast.Node) {
	if outer, ok := parent.(*ast.BinaryExpr); ok && outer.Op == chain.Op || chain.Op != token.LAND && chain.Op != token.LOR {
		return
	}
	all := operands(chain, chain.Op)
	for i, operand := range all {
		rest := "nil"
		if later := all[i+1:]; len(later) > 0 && f.getters.onlyRead(f.info, later...) {
			rest = "func() bool { return " + f.source.at(f.span(later[0].Pos(), chain.End())) + " }"
		}
		f.add(dropOperand, operand, "Force(#, ", fmt.Sprintf(", %t, %s)", chain.Op == token.LAND, rest))
	}
}

func operands(e ast.Expr, op token.Token) []ast.Expr {
	if chain, ok := e.(*ast.BinaryExpr); ok && chain.Op == op {
		return append(operands(chain.X, op), chain.Y)
	}
	return []ast.Expr{e}
}

var comparisons = map[token.Token]string{token.LSS: "Less", token.LEQ: "AtMost", token.GTR: "Greater", token.GEQ: "AtLeast"}

func (f *finder) moveBound(e *ast.BinaryExpr) {
	comma := f.span(e.OpPos, e.OpPos+token.Pos(len(e.Op.String())))
	if name, ok := comparisons[e.Op]; ok {
		f.add(bound, e, name+"(#, ", ")").comma = comma
	} else if (e.Op == token.ADD || e.Op == token.SUB) && f.text(e.Y) == "1" && f.isTypedInteger(e.X) {
		comma.to = comma.from // the sign stays, with the 1
		f.add(bound, e, "Step(#, ", ")").comma = comma
	}
}

// isTypedInteger is false for 1<<n, which takes its type from where it stands.
func (f *finder) isTypedInteger(e ast.Expr) bool {
	if shift, ok := ast.Unparen(e).(*ast.BinaryExpr); ok && shift.Op == token.SHL && f.info.Types[shift.X].Value != nil {
		return false
	}
	basic, ok := f.info.TypeOf(e).Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsInteger != 0
}

func (f *finder) removeCall(call *ast.CallExpr, parent, grandparent ast.Node) {
	switch parent.(type) {
	case *ast.ExprStmt, *ast.DeferStmt, *ast.GoStmt:
		switch grandparent.(type) {
		case *ast.BlockStmt, *ast.CaseClause, *ast.LabeledStmt:
			if !f.panics(call) {
				r := f.add(removeCall, parent, "Keep(#) { ", " }")
				r.before = "if " + r.before
			}
		}
	default:
		if f.info.TypeOf(call) == types.Universe.Lookup("error").Type() && !f.makesError(call) {
			f.add(removeCall, call, "Try(#, func() error { return ", " })")
		}
	}
}

func (f *finder) makesError(call *ast.CallExpr) bool {
	callee := typeutil.StaticCallee(f.info, call)
	return callee != nil && callee.Pkg() != nil && (callee.Pkg().Path() == "errors" || callee.Pkg().Path() == "fmt")
}
