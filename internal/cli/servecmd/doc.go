// Package servecmd is the commands serve and dev, with their settings from files and variables,
// and the whole program as it is under the name etcd.
//
//rules:class free
package servecmd
