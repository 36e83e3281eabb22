// Package overlay hands changed source files to the go command, and leaves the work tree as it is.
//
//rules:class free
package overlay

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Write stores in dir the texts that replace some files, which are named by their absolute paths.
// It returns the flag that has "go build" or "go test" compile them.
func Write(dir string, texts map[string]string) (flag string, err error) {
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d-%s", len(replace), filepath.Base(path)))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}
