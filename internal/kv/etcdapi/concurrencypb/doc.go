// Package concurrencypb holds the messages of etcd's Lock and Election services,
// whose own generated code comes only with etcd's server.
//
// Fields have etcd's names and numbers. The proto package differs, which the wire
// does not show, so a program may link both these and etcd's.
//
//rules:class free
package concurrencypb

//go:generate go run generate.go
