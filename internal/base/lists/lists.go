// Package lists has the one operation on slices that the standard library lacks.
//
//rules:class pure
package lists

// Map returns the result of f for each item. It is never nil, so JSON has [] for no items.
func Map[T, U any](list []T, f func(T) U) []U {
	result := make([]U, len(list))
	for i, item := range list {
		result[i] = f(item)
	}
	return result
}
