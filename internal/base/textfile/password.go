package textfile

import (
	"fmt"
	"strings"
)

const maxPasswordFile = 1 << 20

// LoadPassword returns the one line of a file. It keeps spaces, which a password may end in.
func LoadPassword(path string) (string, error) {
	text, err := Load(path, maxPasswordFile)
	if err != nil {
		return "", err
	}
	password := strings.Trim(text, "\n")
	if password == "" || strings.Contains(password, "\n") {
		return "", fmt.Errorf("%s must hold a password, as one line", path)
	}
	return password, nil
}
