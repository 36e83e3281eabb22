//go:build suites

package main

// This file is never compiled. It keeps what the suites need in go.mod.
import (
	_ "go.etcd.io/etcd/tests/v3/e2e"
	_ "go.etcd.io/etcd/tests/v3/framework"
)
