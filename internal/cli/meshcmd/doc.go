// Package meshcmd is the command mesh.
//
//rules:class free
package meshcmd
