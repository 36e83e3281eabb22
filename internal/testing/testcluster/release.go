//go:build linux

package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// LastRelease is the commit of the release that this one has to run beside.
const LastRelease = "93d5304"

// Release writes the source of the last release into dir, from git's history, and builds it there.
func Release(dir string) (System, error) {
	if err := checkout(dir); err != nil {
		return System{}, err
	}
	binary, err := Build(dir, "./cmd/synod", dir)
	return System{Name: "release", Binary: binary, Args: []string{"serve"}, openWriters: true}, err
}

func checkout(dir string) error {
	root, err := goCommand("list", "-m", "-f", "{{.Dir}}", synodModule)
	if err != nil {
		return err
	}
	archive := filepath.Join(dir, LastRelease+".tar")
	for _, cmd := range []*exec.Cmd{
		exec.Command("git", "-C", root, "archive", "--output", archive, LastRelease),
		exec.Command("tar", "-C", dir, "-xf", archive),
	} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("the last release is built from git's history, so this needs a whole clone: %s: %w\n%s", cmd, err, out)
		}
	}
	return os.Remove(archive)
}

// Build builds one of the programs of the module in source, such as "./cmd/synod", into dir.
func Build(source, pkg, dir string) (binary string, err error) {
	binary = filepath.Join(dir, filepath.Base(pkg))
	_, err = goCommand("build", "-C", source, "-buildvcs=false", "-o", binary, pkg)
	return binary, err
}
