// Package servecmd is the commands serve and dev, with their settings from files and variables.
//
//rules:class free
package servecmd
