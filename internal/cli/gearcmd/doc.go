// Package gearcmd is the command gear.
//
//rules:class free
package gearcmd
