// Package clockcmd is the commands clock and trace.
//
//rules:class free
package clockcmd
