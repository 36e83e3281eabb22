package testkit

import (
	"fmt"
	"reflect"
	"slices"
)

// ConstantFields returns the sorted paths, such as "Tables.Requests", of the fields that have one
// value in all the samples. It goes into nested structs and arrays.
func ConstantFields[T any](samples []T) (paths []string) {
	first, varies := map[string]string{}, map[string]bool{}
	for _, sample := range samples {
		eachLeaf("", reflect.ValueOf(sample), func(path, value string) {
			if _, seen := first[path]; !seen {
				first[path] = value
			}
			varies[path] = varies[path] || value != first[path]
		})
	}
	for path, varied := range varies {
		if !varied {
			paths = append(paths, path[1:])
		}
	}
	slices.Sort(paths)
	return paths
}

func eachLeaf(path string, v reflect.Value, visit func(path, value string)) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			eachLeaf(path+"."+v.Type().Field(i).Name, v.Field(i), visit)
		}
	case reflect.Array:
		for i := range v.Len() {
			eachLeaf(fmt.Sprint(path, ".", i), v.Index(i), visit)
		}
	default:
		visit(path, fmt.Sprint(v))
	}
}
