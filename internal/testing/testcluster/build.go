//go:build linux

package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const synodModule = "github.com/synod/synod"

// A System is a server program that takes etcd's clustering flags.
type System struct {
	Name   string
	Binary string
	Args   []string // what comes before the flags
	// openWriters says that it founds a cluster under PBFT without being told who may write.
	openWriters bool
	// probe, if set, tells whether a member serves, in place of a read from the store.
	probe func(ctx context.Context, endpoint string) error
}

// Synod builds the synod binary into dir. The build runs in Synod's own
// module, so it uses the library versions that users get. The flags are
// those of go build.
func Synod(dir string, flags ...string) (System, error) {
	root, err := goCommand("list", "-m", "-f", "{{.Dir}}", synodModule)
	if err != nil {
		return System{}, err
	}
	binary, err := filepath.Abs(filepath.Join(dir, "synod"))
	if err != nil {
		return System{}, err
	}
	_, err = goCommand(slices.Concat([]string{"build", "-C", root, "-o", binary}, flags, []string{"./cmd/synod"})...)
	return System{Name: "synod", Binary: binary, Args: []string{"serve"}}, err
}

// Etcd builds etcd, which the current module must list as a tool.
func Etcd() (System, error) { return EtcdOf(".") }

// EtcdOf builds the etcd that the module in another directory lists as a tool.
func EtcdOf(module string) (System, error) {
	binary, err := toolOf(module, "go.etcd.io/etcd/server/v3")
	return System{Name: "etcd", Binary: binary}, err
}

// Tool builds a tool of the current module and returns its path in Go's cache.
func Tool(pkg string) (string, error) { return toolOf(".", pkg) }

func toolOf(module, pkg string) (string, error) {
	// The call that links a tool may name a temporary copy. The next one finds
	// it in the cache.
	if _, err := goCommand("-C", module, "tool", "-n", pkg); err != nil {
		return "", err
	}
	return goCommand("-C", module, "tool", "-n", pkg)
}

func goCommand(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
