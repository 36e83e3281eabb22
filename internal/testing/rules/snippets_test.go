package rules

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// snippetImports are the packages that any snippet of the manual may use.
var snippetImports = []string{
	"bytes", "context", "encoding/binary", "errors", "fmt", "io", "math/rand/v2", "net", "testing", "go.etcd.io/etcd/client/v3",
	module, module + "/clock", module + "/gear", module + "/ledger", module + "/mesh", module + "/once", module + "/synodtest",
}

// givens declares what the snippets of a page take for granted, besides ctx.
var givens = map[string]string{
	"docs/clients.md": `
		var client *clientv3.Client
		var lock struct{ Key []byte; Header struct{ Revision int64 } }`,
	"docs/durable.md": `
		type Counters struct{ synod.DurableMachine }
		func OpenUnsynced(path string) (*Counters, error)`,
	"docs/library.md": `
		type Bank struct{ synod.StateMachine }
		func NewBank() *Bank
		func (*Bank) CheckTotal() error
		func transfer(from, to, amount int) []byte
		var ( machine *counter; node *synod.Node; peers []synod.Peer; command []byte; total uint64 )
		var ( certs *synod.TLS; listener net.Listener; tunnel net.Dialer )`,
}

func TestTheManualsGoCompiles(t *testing.T) {
	imports := loadedPackages{}
	for _, pkg := range load(t, packages.NeedName|packages.NeedTypes, snippetImports...) {
		imports[pkg.PkgPath] = pkg.Types
	}
	tree, checked := os.DirFS(moduleRoot), 0
	for _, name := range sourceFiles(t, tree) {
		if text := readText(t, tree, name); path.Ext(name) == ".md" && strings.Contains(text, "```go\n") {
			checked++
			if err := imports.compile(name, text); err != nil {
				t.Error(err)
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a snippet")
	}
	err := imports.compile("sample", "Prose.\n```go\nunused := 1\n...\nsynod.Begin(ctx)\n```\n")
	if fmt.Sprint(err) != "sample:5:7: undefined: synod.Begin" {
		t.Errorf("a wrong snippet gave %v", err)
	}
}

type loadedPackages map[string]*types.Package

func (l loadedPackages) Import(path string) (*types.Package, error) { return l[path], nil }

// compile checks the types in a page's snippets, as one file. It lets unused names pass.
func (l loadedPackages) compile(name, page string) (faults error) {
	source := "package manual\n"
	for _, path := range slices.Sorted(maps.Keys(l)) {
		source += fmt.Sprintf("import %q\n", path)
	}
	source += "var ctx context.Context\n" + givens[name] + "\n" + snippets(name, page)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	config := types.Config{Importer: l, Error: func(err error) {
		if !strings.Contains(err.Error(), "and not used") {
			faults = errors.Join(faults, err)
		}
	}}
	_, _ = config.Check("manual", files, []*ast.File{file}, nil) // Error has had them all.
	return faults
}

var (
	elided     = regexp.MustCompile(`(?m)^(\.\.\.|import ".*")$`)
	isTopLevel = regexp.MustCompile(`(?m)^func `).MatchString
)

// snippets returns the Go of a page. A snippet that declares no function becomes the body of one.
func snippets(name, page string) (source string) {
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		if page[at[2]:at[3]] != "go" {
			continue
		}
		code := elided.ReplaceAllString(page[at[4]:at[5]], "")
		code = fmt.Sprintf("//line %s:%d:1\n%s", name, 1+strings.Count(page[:at[4]], "\n"), code)
		if !isTopLevel(code) {
			code = "func _() {\n" + code + "}\n"
		}
		source += code
	}
	return source
}
