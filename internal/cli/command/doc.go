// Package command holds what every command needs: errors of usage, the types of flags, and
// output that cannot drive a terminal.
//
//rules:class free
package command
