// Package keycmd is the commands get, put, del and watch.
//
//rules:class free
package keycmd
