package rules

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

const typesOnly = packages.NeedName | packages.NeedTypes

// publicPackages returns those that another module can import.
func publicPackages(t *testing.T) (paths []string) {
	for _, pkg := range load(t, packages.NeedName, module+"/...") {
		if pkg.Name != "main" && !isInternal(pkg.PkgPath) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	return paths
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// exportedAPI lists the features of some packages, in such a way that a change which
// could break a caller takes a line away, and any other takes none. It also returns the
// types in them that a caller has no name for.
func exportedAPI(public []*packages.Package) (api listings, unnamed []string) {
	l := &lister{names: map[*types.TypeName]*types.TypeName{}}
	for _, pkg := range public {
		l.learnNames(pkg.Types)
	}
	api = listings{}
	for _, pkg := range public {
		l.pkg, l.lines = pkg.Types, nil
		for _, object := range exported(pkg.Types) {
			l.object(object)
		}
		api[pkg.Name] = append(api[pkg.Name], l.lines...)
	}
	return api, without(l.unnamed, nil)
}

func exported(pkg *types.Package) (objects []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			objects = append(objects, object)
		}
	}
	return objects
}

type lister struct {
	// names has what callers call each type. For one that is internal, that is an alias.
	names   map[*types.TypeName]*types.TypeName
	unnamed []string

	pkg   *types.Package
	lines []string
}

func (l *lister) learnNames(pkg *types.Package) {
	for _, object := range exported(pkg) {
		name, isType := object.(*types.TypeName)
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if isType && isNamed && (named.Obj() == name || isHidden(named.Obj()) && l.names[named.Obj()] == nil) {
			l.names[named.Obj()] = name
		}
	}
}

func isHidden(name *types.TypeName) bool {
	return name.Pkg() != nil && (!name.Exported() || isInternal(name.Pkg().Path()))
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *lister) object(object types.Object) {
	switch name := object.Name(); object := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", name, l.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", name, l.spell(object.Type()))
	case *types.Func:
		l.add("func %s%s%s", name, l.typeParams(object.Signature().TypeParams()), l.signature(object.Signature()))
	case *types.TypeName:
		if named, ok := types.Unalias(object.Type()).(*types.Named); ok && l.names[named.Obj()] == object {
			l.definition(name, named)
		} else {
			l.add("type %s = %s", name, l.spell(object.Type()))
		}
	}
}

func (l *lister) definition(name string, t *types.Named) {
	head := "type " + name + l.typeParams(t.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Struct:
		l.add("%s struct", head)
		// One that shows no field is a handle, and what is in it may change.
		if types.Comparable(t) && slices.ContainsFunc(slices.Collect(under.Fields()), (*types.Var).Exported) {
			l.add("%s struct, comparable", head)
		}
		l.fields(head+" struct", under)
	case *types.Interface:
		l.add("%s %s", head, methodNames(under))
	default:
		l.add("%s %s", head, l.spell(under))
	}
	for _, selection := range typeutil.IntuitiveMethodSet(t, nil) {
		receiver, method := name, selection.Obj().(*types.Func)
		if _, byPointer := selection.Recv().(*types.Pointer); byPointer {
			receiver = "*" + name
		}
		if method.Exported() {
			l.add("method (%s) %s%s", receiver, method.Name(), l.signature(method.Signature()))
		}
	}
}

// fields gives their tags too, as those fix the JSON.
func (l *lister) fields(head string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		switch inner, isStruct := pointee(field.Type()).Underlying().(*types.Struct); {
		case field.Exported() && field.Embedded():
			l.add("%s, %s", head, strings.TrimSpace("embedded "+l.spell(field.Type())+" "+s.Tag(i)))
		case field.Exported():
			l.add("%s, %s", head, strings.TrimSpace(field.Name()+" "+l.spell(field.Type())+" "+s.Tag(i)))
		case field.Embedded() && isStruct && inner != s: // its fields are promoted
			l.fields(head, inner)
		}
	}
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// methodNames puts them all on one line, since one more breaks whoever implements the
// interface. Nobody can if it has an unexported method.
func methodNames(t *types.Interface) string {
	var names []string
	for method := range t.Methods() {
		if !method.Exported() {
			return "interface, sealed"
		}
		names = append(names, method.Name())
	}
	return "interface { " + strings.Join(names, ", ") + " }"
}

// spell writes a type as callers know it. It leaves out what they cannot depend on:
// the names of parameters and of type parameters.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return l.nameOf(t.Obj()) + bracketed(l.spellAll(slices.Collect(t.TypeArgs().Types())))
	case *types.TypeParam:
		return fmt.Sprintf("$%d", t.Index())
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(types.Unalias(t), func(pkg *types.Package) string {
		if isInternal(pkg.Path()) {
			l.unnamed = append(l.unnamed, t.String())
		}
		return pkg.Path()
	})
}

func (l *lister) nameOf(name *types.TypeName) string {
	if public := l.names[name]; public != nil {
		name = public
	} else if isHidden(name) {
		l.unnamed = append(l.unnamed, name.Pkg().Name()+"."+name.Name())
	}
	switch pkg := name.Pkg(); {
	case pkg == nil || pkg == l.pkg:
		return name.Name()
	case within(pkg.Path(), module):
		return pkg.Name() + "." + name.Name()
	default:
		return pkg.Path() + "." + name.Name()
	}
}

func (l *lister) spellAll(all []types.Type) (spelt []string) {
	for _, t := range all {
		spelt = append(spelt, l.spell(t))
	}
	return spelt
}

func (l *lister) tuple(t *types.Tuple) (spelt []string) {
	for v := range t.Variables() {
		spelt = append(spelt, l.spell(v.Type()))
	}
	return spelt
}

func (l *lister) signature(s *types.Signature) string {
	params, results := l.tuple(s.Params()), strings.Join(l.tuple(s.Results()), ", ")
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(params, ", ") + ") " + results)
}

func (l *lister) typeParams(list *types.TypeParamList) string {
	var params []string
	for param := range list.TypeParams() {
		params = append(params, l.spell(param)+" "+l.spell(param.Constraint()))
	}
	return bracketed(params)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
