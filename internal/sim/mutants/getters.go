package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// getters holds the functions that are known to end, and to have no side effect.
type getters map[types.Object]bool

func findGetters(loaded []*packages.Package) getters {
	g := getters{}
	for _, name := range []string{"len", "cap", "min", "max"} {
		g[types.Universe.Lookup(name)] = true
	}
	for known := 0; known < len(g); { // until a pass finds no more
		known = len(g)
		for _, pkg := range loaded {
			for _, file := range pkg.Syntax {
				for _, decl := range file.Decls {
					if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && !g.mayWrite(pkg.TypesInfo, fn.Body) {
						g[pkg.TypesInfo.Defs[fn.Name]] = true
					}
				}
			}
		}
	}
	return g
}

// onlyRead reports whether evaluating the expressions certainly changes nothing.
func (g getters) onlyRead(info *types.Info, expressions ...ast.Expr) bool {
	return !slices.ContainsFunc(expressions, func(e ast.Expr) bool { return g.mayWrite(info, e) })
}

func (g getters) mayWrite(info *types.Info, root ast.Node) bool {
	for node := range ast.Preorder(root) {
		reads := true
		switch node := node.(type) {
		case *ast.CallExpr:
			reads = info.Types[node.Fun].IsType() || g[typeutil.Callee(info, node)]
		case *ast.UnaryExpr:
			reads = node.Op != token.ARROW
		case *ast.AssignStmt:
			reads = node.Tok == token.DEFINE
		case *ast.BlockStmt, *ast.IfStmt, *ast.SwitchStmt, *ast.CaseClause, *ast.ReturnStmt:
		case ast.Stmt:
			reads = false
		}
		if !reads {
			return true
		}
	}
	return false
}
