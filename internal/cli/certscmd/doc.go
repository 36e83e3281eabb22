// Package certscmd is the command certs.
//
//rules:class free
package certscmd
