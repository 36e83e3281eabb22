package deploy

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A site runs on loopback the command lines that were written for containers. Each
// host gets an address of its own, so a certificate for the wrong host still fails.
type site struct {
	addresses map[string]string // by host name
	firstPort int               // stands for 2379, and the next two for 2380 and 2381
}

const wildcard = "0.0.0.0"

var hostOrPort = regexp.MustCompile(`[\w.-]+`)

func newSite(t *testing.T, hosts ...string) site {
	s := site{addresses: map[string]string{}, firstPort: freePorts(t, 3)}
	for i, host := range hosts {
		s.addresses[host] = fmt.Sprintf("127.0.1.%d", i+1)
	}
	return s
}

// A container is a place on a site.
type container struct {
	site
	host   string
	mounts map[string]string // directories here, by their paths in the container
}

// translate moves the paths, hosts and ports of a command line to this machine.
// A path that no volume covers is an error, as the container could not write to it.
func (c container) translate(t *testing.T, args []string) (translated []string) {
	t.Helper()
	for _, arg := range args {
		name, value, found := strings.Cut(arg, "=")
		switch {
		case !found || name == "--name":
			translated = append(translated, arg)
		case strings.HasPrefix(value, "/"):
			translated = append(translated, name+"="+c.path(t, value))
		default:
			translated = append(translated, name+"="+c.places(value))
		}
	}
	return translated
}

func (c container) path(t *testing.T, path string) string {
	t.Helper()
	for target, dir := range c.mounts {
		if rest, found := strings.CutPrefix(path+"/", target+"/"); found {
			return strings.TrimSuffix(dir+"/"+rest, "/")
		}
	}
	t.Fatalf("no volume of %s holds %s", c.host, path)
	return ""
}

// places translates a list of hosts, URLs or NAME=URL.
func (c container) places(list string) string {
	items := strings.Split(list, ",")
	for i, item := range items {
		start := strings.Index(item, "=") + 1
		items[i] = item[:start] + hostOrPort.ReplaceAllStringFunc(item[start:], c.word)
	}
	return strings.Join(items, ",")
}

func (c container) word(word string) string {
	if word == wildcard || word == "127.0.0.1" {
		word = c.host
	}
	if address, ok := c.addresses[word]; ok {
		return address
	}
	if port, err := strconv.Atoi(word); err == nil && 2379 <= port && port <= 2381 {
		return strconv.Itoa(c.firstPort + port - 2379)
	}
	return word
}

// start refuses a command line that names a host beyond the site.
func (c container) start(t *testing.T, args []string) *daemon {
	t.Helper()
	argv := append([]string{synod.Binary}, c.translate(t, args)...)
	if line := strings.Join(argv, " "); strings.Count(line, "://") != strings.Count(line, "://127.0.1.") {
		t.Fatalf("%s would look for a host that does not exist: %s", c.host, line)
	}
	if strings.Contains(strings.Join(args, " "), wildcard) {
		c.checkWildcards(t, args, slices.Clone(argv))
	}
	return shell{dir: t.TempDir()}.start(t, c.host, argv...)
}

// checkWildcards makes up for translation, as a member allows on loopback what it
// refuses beyond. It has the member listen on every address of an empty network.
func (c container) checkWildcards(t *testing.T, args, argv []string) {
	t.Helper()
	for i, arg := range args {
		if strings.Contains(arg, wildcard) {
			argv[i+1] = strings.ReplaceAll(argv[i+1], c.addresses[c.host], wildcard)
		}
	}
	member := shell{dir: t.TempDir()}.start(t, c.host+" on "+wildcard, append([]string{"unshare", "--map-root-user", "--net"}, argv...)...)
	member.awaitLog(t, "waiting for")
	member.Kill()
}

// holdsOnlyItsKey looks through all that is mounted.
func (c container) holdsOnlyItsKey(t *testing.T, keyFile string) {
	t.Helper()
	var keys []string
	for _, root := range c.mounts {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error { // a new volume is missing
			if content, _ := os.ReadFile(path); strings.Contains(string(content), "PRIVATE KEY") {
				keys = append(keys, string(content))
			}
			return nil
		})
	}
	if !slices.Equal(keys, []string{read(t, keyFile)}) {
		t.Errorf("%s holds %d keys, and should hold %s alone", c.host, len(keys), filepath.Base(keyFile))
	}
}

func (c container) endpoint() string { return c.places(c.host + ":2379") }

// checkCluster writes through the first container, and reads through each.
func checkCluster(t *testing.T, certsDir string, containers []container, members []*daemon) {
	t.Helper()
	clientOf(synod.Binary, certsDir, containers[0].endpoint()).put(t, "greeting", "hello", members...)
	for _, c := range containers {
		clientOf(synod.Binary, certsDir, c.endpoint()).finds(t, "greeting", "hello")
	}
	// This dials each member at the URL that it advertises.
	eventually(t, func() error {
		out, err := shell{}.try(t, clientOf(synod.Binary, certsDir, containers[0].endpoint()).argv("status", "--cluster")...)
		for _, c := range containers {
			if err == nil && !strings.Contains(out, c.endpoint()) {
				err = fmt.Errorf("the status lacks %s:\n%s", c.host, out)
			}
		}
		return err
	}, members...)
	needsCertificate(t, certsDir, containers[0].endpoint())
}
