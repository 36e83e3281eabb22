// Package netflags turns the URLs that flags give into addresses and listeners.
//
//rules:class free
package netflags
