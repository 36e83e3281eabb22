package launch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/kv/auth/password"
)

// RootPasswordFlag names a [PasswordFile] for the user root.
const RootPasswordFlag = "root-password-file"

// A PasswordFile is the value of [RootPasswordFlag].
type PasswordFile struct{ path string }

// Type implements pflag.Value.
func (*PasswordFile) Type() string { return "file" }

func (f *PasswordFile) String() string { return f.path }

// Set refuses an empty name, which a shell makes of a variable that is not set, and which would leave a store open.
func (f *PasswordFile) Set(path string) error {
	if f.path = path; path == "" {
		return errors.New("it names no file")
	}
	return nil
}

// Given reports whether the flag was.
func (f *PasswordFile) Given() bool { return f.path != "" }

// Read returns the file's one line, or "" if the flag was not given.
func (f *PasswordFile) Read() (string, error) {
	if !f.Given() {
		return "", nil
	}
	text, err := textfile.LoadPassword(f.path)
	if err != nil {
		return "", fmt.Errorf("cannot use --%s: %w", RootPasswordFlag, err)
	}
	switch {
	case strings.TrimSpace(text) != text: // which nobody would see, or think to type
		err = errors.New("the password begins or ends with a space; remove that")
	case strings.Contains(text, "\x00"):
		err = errors.New("it is not text; save it as UTF-8")
	case len(text) > password.MaxBytes:
		err = password.ErrTooLong
	default:
		return text, nil
	}
	return "", fmt.Errorf("cannot use --%s %q: %w", RootPasswordFlag, f.path, err)
}
