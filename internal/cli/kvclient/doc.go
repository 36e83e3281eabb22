// Package kvclient has the flags by which a command reaches the store, and words its errors.
//
//rules:class free
package kvclient
