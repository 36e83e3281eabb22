// Package lists has the operations on slices that the standard library lacks.
//
//rules:class pure
package lists

import "slices"

// Map returns the result of f for each item. It is never nil, so JSON has [] for no items.
func Map[T, U any](list []T, f func(T) U) []U {
	result := make([]U, len(list))
	for i, item := range list {
		result[i] = f(item)
	}
	return result
}

// Filter returns a new slice of the items that match, or nil if none does.
func Filter[T any](list []T, matches func(T) bool) (kept []T) {
	for _, item := range list {
		if matches(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first item that matches, or else the zero value.
func Find[T any](list []T, matches func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i], true
	}
	return first, false
}

// Count returns the number of items that match.
func Count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}
