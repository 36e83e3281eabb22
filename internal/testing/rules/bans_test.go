package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// bannedImports are banned along with the packages below them.
var bannedImports = []string{
	"crypto/rand", "hash/maphash", "io/ioutil", "net", "os", "runtime", "sync", "syscall", "weak",
	"golang.org/x/sync", "golang.org/x/sys", "google.golang.org/grpc",
}

// bannedNames are the impure parts of packages that are otherwise welcome.
var bannedNames = map[string][]string{
	"fmt":      {"Print", "Printf", "Println"},
	"log":      {"Default", "Fatal", "Fatalf", "Print", "Printf", "Println"},
	"log/slog": {"Debug", "Default", "Error", "Info", "Warn"},
	"maps":     {"All", "Keys", "Values"},
	"time": {
		"After", "AfterFunc", "LoadLocation", "Local", "NewTicker", "NewTimer", "Now", "Since", "Sleep", "Tick", "Until",
	},
}

const optOut = "//rules:nondeterministic "

// A breach is one use of something banned.
type breach struct {
	at   token.Position
	what string
}

// breaches checks a package's files, other than tests, as the class given.
func breaches(pkg *packages.Package, c class) (found []breach) {
	for _, file := range pkg.Syntax {
		if c == simulated && optsOut(file) {
			continue
		}
		ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
			if what := banned(pkg.TypesInfo, c, node, stack); what != "" {
				found = append(found, breach{pkg.Fset.Position(node.Pos()), what})
			}
			return true
		})
	}
	return found
}

func optsOut(file *ast.File) bool {
	return slices.ContainsFunc(file.Comments, func(group *ast.CommentGroup) bool {
		return slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, optOut) })
	})
}

// banned names what is wrong with a node, or returns "".
func banned(info *types.Info, c class, node ast.Node, stack []ast.Node) string {
	switch node := node.(type) {
	case *ast.ImportSpec:
		if path := info.PkgNameOf(node).Imported().Path(); !mayImport(c, path) {
			return "import of " + path
		}
	case *ast.GoStmt:
		return "go statement"
	case *ast.SelectStmt:
		return "select statement"
	case *ast.ChanType, *ast.SendStmt:
		return "channel"
	case *ast.UnaryExpr:
		if node.Op == token.ARROW {
			return "channel"
		}
	case *ast.RangeStmt:
		if mayBe[*types.Map](info.TypeOf(node.X)) {
			return "range over a map"
		}
		if mayBe[*types.Chan](info.TypeOf(node.X)) {
			return "channel"
		}
	case *ast.Ident:
		if object := info.Uses[node]; isBanned(object) && !isSorted(info, object, stack) {
			return object.Pkg().Path() + "." + object.Name()
		}
	}
	return ""
}

func mayImport(c class, path string) bool {
	if within(path, module) {
		imported := classOf(path)
		return imported == pure || imported == simulated && c == simulated
	}
	if path == "runtime/debug" { // for the stack of a panic, which ends a run
		return c == simulated
	}
	// gRPC's status codes are only numbers.
	return path == "google.golang.org/grpc/codes" || !withinAny(path, bannedImports)
}

// mayBe reports whether t is a T, or is a type parameter that could be one.
func mayBe[T types.Type](t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.EmbeddedTypes()), mayBe[T])
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(t.Terms()), func(term *types.Term) bool { return mayBe[T](term.Type()) })
	default:
		_, is := t.(T)
		return is
	}
}

func isBanned(object types.Object) bool {
	if object == nil || object.Pkg() == nil {
		return false
	}
	path, name := object.Pkg().Path(), object.Name()
	if object.Parent() != object.Pkg().Scope() { // a method or a field
		return path == "reflect" && (name == "MapKeys" || name == "MapRange")
	}
	if path == "context" { // its two errors are only values
		return name != "Canceled" && name != "DeadlineExceeded"
	}
	if _, isFunc := object.(*types.Func); isFunc && within(path, "math/rand") {
		return !strings.HasPrefix(name, "New") // the rest draw from the global source
	}
	return slices.Contains(bannedNames[path], name)
}

// isSorted reports whether object is the maps.X of slices.Sorted(maps.X(m)), or of
// the same with SortedFunc or SortedStableFunc.
func isSorted(info *types.Info, object types.Object, stack []ast.Node) bool {
	if object.Pkg().Path() != "maps" || len(stack) < 3 {
		return false
	}
	inner, _ := stack[len(stack)-2].(*ast.CallExpr)
	outer, _ := stack[len(stack)-3].(*ast.CallExpr)
	if inner == nil || outer == nil || typeutil.Callee(info, inner) != object {
		return false
	}
	sorter := typeutil.StaticCallee(info, outer)
	return sorter != nil && strings.HasPrefix(sorter.FullName(), "slices.Sorted")
}
