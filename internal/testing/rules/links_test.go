package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fenced      = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	link        = regexp.MustCompile(`\[([^\[\]]*)\]\(([^()\s]+)\)`)
	// A page, as a comment or a message names it.
	pageName = regexp.MustCompile(`\b(docs/[\w-]+\.md)(#[\w-]+)?`)
	// A file or directory of the repository, as a page names it.
	pathName = regexp.MustCompile("`((?:api|bench|cmd|compat|deploy|examples|firmware|internal)/[\\w./-]*)`")
)

func TestReferencesResolve(t *testing.T) {
	for _, fault := range brokenReferences(t, os.DirFS(moduleRoot)) {
		t.Error(fault)
	}
}

func TestBrokenReferencesAreFound(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	const docs = "docs/" // Apart, so that this file names no page.
	got := brokenReferences(t, fstest.MapFS{
		"internal/a.go":    file("package a // " + docs + "a.md#it-isnt-x, " + docs + "gone.md\nconst v = 1\nfunc (*T[E]) M()"),
		docs + "README.md": file("[a](a.md) [web](https://example.com/gone)"),
		docs + "b.md":      file(""),
		docs + "a.md": file("## It isn't `x`\n```\n# comment\n[quoted](gone.md)\n```\n[here](#it-isnt-x) [not](#comment) [no](c.md)\n" +
			"[`T.M`](../internal/a.go) [`M`](../internal/a.go) [`v = 1`](../internal/a.go) [`v = 2`](../internal/a.go)\n" +
			"[`a.go`](../internal/a.go) `internal/a.go` `internal/b`"),
	})
	want := []string{
		docs + "a.md: " + docs + "a.md has no heading for #comment",
		docs + "a.md: there is no " + docs + "c.md",
		docs + "a.md: internal/a.go does not declare M",
		docs + "a.md: internal/a.go does not declare v = 2",
		docs + "a.md: there is no internal/b",
		docs + "b.md: the index leaves it out",
		"internal/a.go: there is no " + docs + "gone.md",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// A reference leads to a file, and perhaps to a heading or a Go declaration in it.
type reference struct{ file, anchor, declaration string }

func brokenReferences(t *testing.T, tree fs.FS) (faults []string) {
	index := readText(t, tree, "docs/README.md")
	for _, name := range sourceFiles(t, tree) {
		for _, ref := range referencesIn(name, readText(t, tree, name)) {
			if fault := ref.fault(t, tree); fault != "" {
				faults = append(faults, name+": "+fault)
			}
		}
		if isPage, _ := path.Match("docs/[a-z]*.md", name); isPage && !strings.Contains(index, "]("+path.Base(name)+")") {
			faults = append(faults, name+": the index leaves it out")
		}
	}
	return faults
}

// sourceFiles lists the files that people write, and not what a build or a run leaves in a checkout.
func sourceFiles(t *testing.T, tree fs.FS) (names []string) {
	kinds := []string{".md", ".go", ".js", ".html", ".sh", ".yaml", ".yml", ".service", ".ino", ".h", ".txtar"}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (name == "dist" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if slices.Contains(kinds, path.Ext(name)) {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func readText(t *testing.T, tree fs.FS, name string) string {
	t.Helper()
	content, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func referencesIn(name, text string) (refs []reference) {
	if path.Ext(name) != ".md" {
		for _, match := range pageName.FindAllStringSubmatch(text, -1) {
			refs = append(refs, reference{file: match[1], anchor: strings.TrimPrefix(match[2], "#")})
		}
		return refs
	}
	prose := fenced.ReplaceAllString(text, "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if label, target := match[1], match[2]; !strings.Contains(target, "://") {
			refs = append(refs, linked(name, label, target))
		}
	}
	for _, match := range pathName.FindAllStringSubmatch(prose, -1) {
		refs = append(refs, reference{file: path.Clean(match[1])})
	}
	return refs
}

// linked reads a link of a page. Code that links to a Go file names that file, its package, or something that it declares.
func linked(page, label, target string) reference {
	file, anchor, _ := strings.Cut(target, "#")
	if file == "" {
		return reference{file: page, anchor: anchor}
	}
	ref := reference{file: path.Join(path.Dir(page), file), anchor: anchor}
	if code := strings.Trim(label, "`"); code != label && path.Ext(file) == ".go" && !strings.HasSuffix(file, code) && code != path.Dir(ref.file) {
		ref.declaration = code
	}
	return ref
}

func (r reference) fault(t *testing.T, tree fs.FS) string {
	switch _, err := fs.Stat(tree, r.file); {
	case err != nil:
		return "there is no " + r.file
	case r.anchor != "" && !slices.Contains(anchors(readText(t, tree, r.file)), r.anchor):
		return r.file + " has no heading for #" + r.anchor
	case r.declaration != "" && !slices.Contains(declarations(t, readText(t, tree, r.file)), r.declaration):
		return r.file + " does not declare " + r.declaration
	}
	return ""
}

// anchors spells a page's headings as GitHub does.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

// declarations lists what a Go file declares, as Name, Type.Method and name = value.
func declarations(t *testing.T, source string) (all []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			all = append(all, receiverOf(node)+node.Name.Name)
			return false
		case *ast.TypeSpec:
			all = append(all, node.Name.Name)
		case *ast.ValueSpec:
			for i, name := range node.Names {
				if all = append(all, name.Name); i < len(node.Values) {
					all = append(all, name.Name+" = "+types.ExprString(node.Values[i]))
				}
			}
		}
		return true
	})
	return all
}

func receiverOf(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return ""
	}
	name, _, _ := strings.Cut(types.ExprString(f.Recv.List[0].Type), "[")
	return strings.TrimPrefix(name, "*") + "."
}
