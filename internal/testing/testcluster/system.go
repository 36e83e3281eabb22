//go:build linux

package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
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
	// openWriters says that it bootstraps a cluster under PBFT without being told who may write.
	openWriters bool
	// probe, if set, tells whether a member serves, in place of a read from the store.
	probe func(ctx context.Context, endpoint string) error
}

// Synod builds the synod binary into dir. The build runs in Synod's own
// module, so it uses the library versions that users get. The flags are
// those of go build.
func Synod(dir string, flags ...string) (System, error) {
	root, err := moduleRoot()
	if err != nil {
		return System{}, err
	}
	binary, err := Build(root, "./cmd/synod", dir, flags...)
	return System{Name: "synod", Binary: binary, Args: []string{"serve"}}, err
}

// Ledger returns the system that serves a ledger with Synod's binary. Its members have
// no Status, and its cluster no Leader.
func Ledger(synod System) System {
	return System{Name: "ledger", Binary: synod.Binary, Args: []string{"ledger", "serve"}, probe: probeLedger, openWriters: synod.openWriters}
}

// probeLedger asks what a node can answer only when it is in touch with the others.
func probeLedger(ctx context.Context, endpoint string) error {
	_, err := Get(ctx, endpoint, "/v1/authors/"+strings.Repeat("0", 64))
	return err
}

// LastRelease is the commit of the release that this one has to run beside.
const LastRelease = "93d5304"

// Release writes the source of a commit, such as LastRelease, into dir from git's history, and builds it there.
func Release(commit, dir string) (System, error) {
	root, err := moduleRoot()
	if err != nil {
		return System{}, err
	}
	archive := filepath.Join(dir, "source.tar")
	for _, cmd := range []*exec.Cmd{
		exec.Command("git", "-C", root, "archive", "--output", archive, "--end-of-options", commit),
		exec.Command("tar", "-C", dir, "-xf", archive),
	} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return System{}, fmt.Errorf("%s is built from git's history, so this needs a whole clone: %s: %w\n%s", commit, cmd, err, out)
		}
	}
	binary, err := Build(dir, "./cmd/synod", dir, "-buildvcs=false")
	return System{Name: "release", Binary: binary, Args: []string{"serve"}, openWriters: true}, errors.Join(err, os.Remove(archive))
}

// Build builds one of the programs of the module in source, such as "./cmd/synod", into dir.
func Build(source, pkg, dir string, flags ...string) (binary string, err error) {
	binary, err = filepath.Abs(filepath.Join(dir, filepath.Base(pkg)))
	if err == nil {
		_, err = goCommand(slices.Concat([]string{"build", "-C", source, "-o", binary}, flags, []string{pkg})...)
	}
	return binary, err
}

func moduleRoot() (string, error) { return goCommand("list", "-m", "-f", "{{.Dir}}", synodModule) }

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
