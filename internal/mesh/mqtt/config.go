package mqtt

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/synod/synod/internal/base/textfile"
)

// Size limits, in bytes.
const (
	maxTopic    = 1024
	maxPassword = 1<<16 - 1 // which is MQTT's limit
)

// Config says which broker to use, and for what.
type Config struct {
	Broker   *url.URL // from [ParseBroker]
	Password []byte
	// Roots are the CAs to trust. Nil means the system's.
	Roots *x509.CertPool
	// Name is the node's.
	Name string

	// Subscribe has topic filters. Receive is called for one of their messages at
	// a time, but not for a retained one that it has had already.
	Subscribe []string
	Receive   func(topic string, payload []byte)
	// Publish is the topic of [Client.Post], or empty.
	Publish string

	Logger *slog.Logger
}

// clientID is the same at each start of a node that publishes. The broker then ends
// a former connection at once, and its will cannot remove a later result.
func (c Config) clientID() string {
	seed := c.Name + "\x00" + c.Publish
	if c.Publish == "" {
		seed = rand.Text()
	}
	hash := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("synod%x", hash[:9]) // every broker takes 23 letters and digits
}

// ParseBroker reads mqtt://[USER@]HOST[:PORT], or the same with mqtts:// for TLS.
// Its errors complete a sentence about the URL, and never repeat it, as it might
// hold a password.
func ParseBroker(text string) (*url.URL, error) {
	malformed := errors.New("is not of the form mqtt://[USER@]HOST[:PORT] or mqtts://[USER@]HOST[:PORT]")
	u, err := url.Parse(text)
	if err != nil {
		return nil, malformed
	}
	port, known := map[string]string{"mqtt": "1883", "mqtts": "8883"}[u.Scheme]
	if !known || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, malformed
	}
	if _, has := u.User.Password(); has {
		return nil, errors.New("has a password, which other users of this machine could see; put it in a file")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, errors.New("needs a port from 1 to 65535")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}

// CheckTopic says why a broker would refuse to publish on a topic. Its errors, and
// those of [CheckFilter], complete a sentence about the topic.
func CheckTopic(topic string) error {
	if strings.ContainsAny(topic, "+#") {
		return errors.New("has a wildcard, which only a subscription may")
	}
	return CheckFilter(topic)
}

// CheckFilter says why a broker would refuse to subscribe to a filter.
func CheckFilter(filter string) error {
	if filter == "" || len(filter) > maxTopic || !utf8.ValidString(filter) || strings.ContainsFunc(filter, unicode.IsControl) {
		return fmt.Errorf("must be printable text of 1 to %d bytes", maxTopic)
	}
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i != len(levels)-1) {
			return errors.New("has a misplaced wildcard: + stands for a whole level, and # for the last ones")
		}
	}
	return nil
}

// ReadPassword reads one from a file. It keeps spaces, which a password may end in.
func ReadPassword(path string) ([]byte, error) {
	password, err := textfile.LoadPassword(path)
	if err != nil {
		return nil, err
	}
	if len(password) > maxPassword {
		return nil, fmt.Errorf("%s must hold a password, as one line of up to %d bytes", path, maxPassword)
	}
	return []byte(password), nil
}
