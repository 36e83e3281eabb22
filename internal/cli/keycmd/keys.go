package keycmd

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
)

// rangeFlags say which keys get, del and watch apply to.
type rangeFlags struct{ prefix, fromKey bool }

var takesRange = command.Takes(1, 2, "one or two arguments, a key and the end of a range")

func (f *rangeFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.prefix, "prefix", false, "every key that starts with KEY")
	cmd.Flags().BoolVar(&f.fromKey, "from-key", false, "every key from KEY onwards")
}

// options turns the arguments KEY [END] and the flags into a range.
func (f *rangeFlags) options(args []string) ([]clientv3.OpOption, error) {
	hasEnd := len(args) == 2
	switch {
	case f.prefix && f.fromKey, hasEnd && (f.prefix || f.fromKey):
		return nil, command.Usagef("give only one of END, --prefix and --from-key")
	case f.prefix:
		return []clientv3.OpOption{clientv3.WithPrefix()}, nil
	case f.fromKey:
		return []clientv3.OpOption{clientv3.WithFromKey()}, nil
	case args[0] == "":
		return nil, command.Usagef("the key is empty; for every key, add --prefix")
	case hasEnd:
		return []clientv3.OpOption{clientv3.WithRange(args[1])}, nil
	default:
		return nil, nil
	}
}

// A pair is a key and its value, as the commands print them.
type pair struct{ kv *mvccpb.KeyValue }

// pairOf returns nil for nil.
func pairOf(kv *mvccpb.KeyValue) *pair {
	if kv == nil {
		return nil
	}
	return &pair{kv}
}

func pairsOf(kvs []*mvccpb.KeyValue) []pair {
	return lists.Map(kvs, func(kv *mvccpb.KeyValue) pair { return pair{kv} })
}

func (p pair) keyLine() string { return command.Printable(string(p.kv.Key)) + "\n" }

func (p pair) valueLine() string { return command.Printable(string(p.kv.Value)) + "\n" }

func (p pair) Text() string { return p.keyLine() + p.valueLine() }

// MarshalJSON gives text as text. Other bytes, which a JSON string cannot hold,
// go in base64 under another name. The lease is in hexadecimal, as etcdctl has it.
func (p pair) MarshalJSON() ([]byte, error) {
	fields := map[string]any{
		"create_revision": p.kv.CreateRevision,
		"mod_revision":    p.kv.ModRevision,
		"version":         p.kv.Version,
	}
	for name, b := range map[string][]byte{"key": p.kv.Key, "value": p.kv.Value} {
		if utf8.Valid(b) {
			fields[name] = string(b)
		} else {
			fields[name+"_base64"] = b
		}
	}
	if p.kv.Lease != 0 {
		fields["lease"] = strconv.FormatInt(p.kv.Lease, 16)
	}
	return json.Marshal(fields)
}
