package servecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
)

const maxConfigSize = 1 << 20

// sections gives the flag for each key of the nested parts of etcd's file.
var sections = map[string]map[string]string{
	"client-transport-security":      securityKeys("client", ""),
	"peer-transport-security":        securityKeys("peer", "peer-"),
	"socket-options":                 {"reuse-port": "socket-reuse-port", "reuse-address": "socket-reuse-address"},
	"discovery-config":               discoveryKeys("token"),
	"discovery-config.client":        discoveryKeys("endpoints dial-timeout request-timeout keepalive-time keepalive-timeout"),
	"discovery-config.client.secure": discoveryKeys("cert key cacert insecure-transport insecure-skip-tls-verify"),
	"discovery-config.client.auth":   {"username": "discovery-user", "password": "discovery-password"},
}

func securityKeys(side, prefix string) map[string]string {
	keys := map[string]string{"allowed-cn": side + "-cert-allowed-cn", "allowed-hostname": side + "-cert-allowed-hostname"}
	for key := range strings.FieldsSeq("cert-file key-file client-cert-file client-key-file client-cert-auth " +
		"trusted-ca-file auto-tls skip-client-san-verification") {
		keys[key] = prefix + key
	}
	return keys
}

func discoveryKeys(list string) map[string]string {
	keys := map[string]string{}
	for key := range strings.FieldsSeq(list) {
		keys[key] = "discovery-" + key
	}
	return keys
}

// A configReader gathers a file's settings, and the keys that it does not know.
type configReader struct {
	flags    *pflag.FlagSet
	path     string
	settings []setting
	unknown  []string
}

// readConfigFile refuses unknown keys, since one may be a misspelt security setting, unless
// it is to pass over them as etcd does. An empty path gives no settings.
func readConfigFile(flags *pflag.FlagSet, path string, asEtcd bool) (_ []setting, unknown []note, _ error) {
	if path == "" {
		return nil, nil, nil
	}
	r := configReader{flags: flags, path: path}
	document, err := parseYAML(path)
	if err == nil {
		err = r.readSection("", document)
	}
	if err == nil && len(r.unknown) > 0 && !asEtcd {
		err = fmt.Errorf("no flag goes by %s", strings.Join(r.unknown, ", "))
	}
	if err != nil {
		return nil, nil, command.Usagef("cannot use the configuration file %q: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	for _, key := range r.unknown {
		unknown = append(unknown, note{"this key of the configuration file names no flag", []any{"key", key}})
	}
	return r.settings, unknown, nil
}

// parseYAML returns a file's only document, which is null if it has none.
func parseYAML(path string) (*yaml.Node, error) {
	text, err := textfile.Load(path, maxConfigSize)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	only := &yaml.Node{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, fmt.Errorf("%w; it must be YAML alone, with plain spaces to indent and after each colon", err)
		case isNull(document.Content[0]):
		case !isNull(only):
			return nil, fmt.Errorf("line %d begins a second document", document.Line)
		default:
			only = document.Content[0]
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// readSection reads the keys of a section, or with no name those at the top.
func (r *configReader) readSection(section string, node *yaml.Node) error {
	if node = resolved(node); isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d should begin keys and values, as in \"name: n1\"", node.Line)
	}
	var entries map[string]yaml.Node
	if err := node.Decode(&entries); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := r.readEntry(section, key, new(entries[key])); err != nil {
			return err
		}
	}
	return nil
}

func (r *configReader) readEntry(section, key string, node *yaml.Node) error {
	name := key
	if section != "" {
		name, key = sections[section][key], section+"."+key
	}
	if sections[key] != nil {
		return r.readSection(key, node)
	}
	flag := settable(r.flags, name)
	if flag == nil || name == configFlag {
		r.unknown = append(r.unknown, fmt.Sprintf("%q (line %d)", key, node.Line))
		return nil
	}
	value, err := flagText(flag, resolved(node))
	if err != nil {
		return fmt.Errorf("%s on line %d %w", key, node.Line, err)
	}
	if value == "" {
		return nil
	}
	if slices.ContainsFunc(r.settings, func(s setting) bool { return s.flag == flag }) {
		return fmt.Errorf("%s on line %d sets --%s a second time", key, node.Line, name)
	}
	r.settings = append(r.settings, setting{flag, value, fmt.Sprintf("%s on line %d of %s", key, node.Line, r.path)})
	return nil
}

// flagText returns a value as it would stand on the command line.
func flagText(flag *pflag.Flag, node *yaml.Node) (string, error) {
	var on bool
	switch kind := flag.Value.Type(); {
	case isNull(node):
		return "", nil
	case node.Kind == yaml.SequenceNode:
		var items []string
		if node.Decode(&items) != nil {
			return "", errors.New("should be a list of plain values")
		}
		if len(items) > 1 && !takesList(flag) {
			return "", errors.New("takes one value, and not a list")
		}
		return strings.Join(items, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("takes a value, and not more keys")
	case kind == "bool" && node.Decode(&on) == nil: // which knows yes and off
		return strconv.FormatBool(on), nil
	case kind == "duration" && node.ShortTag() == "!!int":
		return node.Value + "ns", nil // as etcd reads it
	}
	return strings.TrimSpace(node.Value), nil
}

func takesList(flag *pflag.Flag) bool {
	_, isSlice := flag.Value.(pflag.SliceValue)
	_, lacked := flag.Value.(*lackedFlag)
	return isSlice || lacked || strings.HasSuffix(flag.Name, "-urls") || flag.Name == "initial-cluster"
}
