package rules

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli"
)

// commandLines lists each command under each of its names, and with each flag that it takes.
func commandLines() (lines []string) {
	for commands := []*cobra.Command{cli.NewRoot()}; len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		commands = append(commands, cmd.Commands()...)
		lines = append(lines, cmd.CommandPath())
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
		}
		list := func(flag *pflag.Flag) {
			for _, form := range formsOf(flag) {
				lines = append(lines, cmd.CommandPath()+" "+form)
			}
		}
		cmd.LocalFlags().VisitAll(list)
		cmd.InheritedFlags().VisitAll(list)
	}
	return lines
}

// formsOf returns the ways to write a flag. One that offers a choice has a form for each word.
func formsOf(flag *pflag.Flag) (forms []string) {
	values := []string{" VALUE"}
	if flag.NoOptDefVal != "" {
		values = []string{""}
	} else if words := flag.Value.Type(); strings.Contains(words, "|") {
		values = strings.Split(" "+strings.ReplaceAll(words, "|", "| "), "|")
	}
	for _, value := range values {
		if forms = append(forms, "--"+flag.Name+value); flag.Shorthand != "" {
			forms = append(forms, "-"+flag.Shorthand+value)
		}
	}
	return forms
}

// servers have the routes that programs may call. Those that only Synod's own pages call
// are in internal/web, and are not promised.
var servers = map[string]string{"kv/etcdapi": "store", "ledger/ledgerapi": "ledger", "mesh/meshio": "mesh"}

// routes lists the constants in each call that has a ServeMux as its receiver or an
// argument. They are read from the source, as a ServeMux does not give its patterns back.
func routes(t *testing.T) (lines []string) {
	var paths []string
	for name := range servers {
		paths = append(paths, module+"/internal/"+name)
	}
	for _, pkg := range load(t, typeChecked, paths...) {
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok && involvesMux(pkg.TypesInfo, call) {
					lines = append(lines, patternsIn(pkg.TypesInfo, call, servers[strings.TrimPrefix(pkg.PkgPath, module+"/internal/")])...)
				}
			}
		}
	}
	return lines
}

func involvesMux(info *types.Info, call *ast.CallExpr) bool {
	isMux := func(e ast.Expr) bool { return types.TypeString(info.TypeOf(e), nil) == "*net/http.ServeMux" }
	method, isMethod := call.Fun.(*ast.SelectorExpr)
	return isMethod && isMux(method.X) || slices.ContainsFunc(call.Args, isMux)
}

func patternsIn(info *types.Info, call *ast.CallExpr, server string) (lines []string) {
	for _, arg := range call.Args {
		if value := info.Types[arg].Value; value != nil && value.Kind() == constant.String {
			lines = append(lines, server+" "+constant.StringVal(value))
		}
	}
	return lines
}
