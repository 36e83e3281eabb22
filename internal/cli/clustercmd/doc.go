// Package clustercmd is the commands status and member.
//
//rules:class free
package clustercmd
