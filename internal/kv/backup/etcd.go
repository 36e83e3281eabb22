package backup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/store"
)

// The buckets of etcd's database that matter here:
//
//	key        revision -> KeyValue, for each change that compaction has left
//	lease      id -> the lease's id and TTL
//	meta       how far compaction was asked to go, and has gone
//	alarm      AlarmMember -> nothing
//	auth       whether it is enabled, and its revision
//	authUsers  name -> User
//	authRoles  name -> Role
//
// A revision is big-endian, and a 't' follows that of a deletion:
//
//	main(8) '_' sub(8)
const revisionSize = 17

// An importer turns etcd's database into a store.
type importer struct {
	builder   *store.Builder
	meter     io.Writer
	compacted int64
	auth      etcdAuth
	rest      Remainder
}

func loadEtcd(s *source, o Options) (c Contents, err error) {
	in := &importer{builder: store.NewBuilder(), meter: o.Progress.Meter("loading", 0)}
	if err := readDatabase(s, in.read); err != nil {
		return c, err
	}
	c = Contents{Info: s.Info, Remainder: in.rest}
	if c.Store, c.Remainder.MissingLeases, err = in.builder.Finish(in.compacted); err != nil {
		return c, damage(err)
	}
	if o.DropAuth {
		c.Dropped = Access{Enabled: in.auth.enabled, Users: len(in.auth.users), Roles: len(in.auth.roles)}
		return c, nil
	}
	state, err := in.auth.build()
	if err != nil {
		return c, fmt.Errorf("%w: %w", ErrAuth, err)
	}
	c.Store.UseAuth(state)
	return c, nil
}

func damage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (in *importer) read(d database) error {
	if !d.has("key") || !d.has("meta") {
		return errors.New("it is a bbolt database, but not etcd's")
	}
	for _, bucket := range []struct {
		name  string
		visit func(key, value []byte) error
	}{
		{"meta", in.readMeta}, {"lease", in.readLease}, {"key", in.readChange}, {"alarm", in.readAlarm},
		{"auth", in.auth.readSetting}, {"authUsers", in.auth.readUser}, {"authRoles", in.auth.readRole},
	} {
		if err := d.each(bucket.name, bucket.visit); err != nil {
			return err
		}
	}
	return nil
}

func parseRevision(b []byte) (main int64, deletion bool, err error) {
	if deletion = len(b) == revisionSize+1 && b[revisionSize] == 't'; len(b) != revisionSize && !deletion || b[8] != '_' {
		return 0, false, fmt.Errorf("%w: a revision is malformed", ErrDamaged)
	}
	return int64(binary.BigEndian.Uint64(b)), deletion, nil
}

// readMeta counts a compaction that was under way, which has already removed some
// of the history before it.
func (in *importer) readMeta(key, value []byte) error {
	if string(key) != "scheduledCompactRev" && string(key) != "finishedCompactRev" {
		return nil
	}
	rev, _, err := parseRevision(value)
	in.compacted = max(in.compacted, rev)
	return err
}

// readLease goes by field numbers, as the message's type is part of etcd's server.
// The first is the id, and the second the TTL.
func (in *importer) readLease(_, value []byte) error {
	var id, ttl int64
	for len(value) > 0 {
		field, kind, n := protowire.ConsumeField(value)
		if n < 0 {
			return damage(protowire.ParseError(n))
		}
		if number, _ := protowire.ConsumeVarint(value[protowire.SizeTag(field):]); kind == protowire.VarintType && field == 1 {
			id = int64(number)
		} else if kind == protowire.VarintType && field == 2 {
			ttl = int64(number)
		}
		value = value[n:]
	}
	return damage(in.builder.AddLease(id, ttl))
}

func (in *importer) readChange(key, value []byte) error {
	rev, deletion, err := parseRevision(key)
	if err != nil {
		return err
	}
	if _, err := in.meter.Write(value); err != nil {
		return err
	}
	var kv mvccpb.KeyValue
	switch err := proto.Unmarshal(value, &kv); {
	case err != nil:
		return damage(err)
	case len(kv.Key) == 0 || !deletion && kv.ModRevision != rev:
		return fmt.Errorf("%w: the change of revision %d is malformed", ErrDamaged, rev)
	case deletion:
		return damage(in.builder.Delete(kv.Key, rev))
	}
	return damage(in.builder.Put(&store.KeyValue{
		Key: kv.Key, Value: kv.Value, CreateRevision: kv.CreateRevision, ModRevision: rev, Version: kv.Version, Lease: kv.Lease,
	}))
}

func (in *importer) readAlarm(key, _ []byte) error {
	var alarm pb.AlarmMember
	err := proto.Unmarshal(key, &alarm)
	in.rest.Corrupt = in.rest.Corrupt || alarm.Alarm == pb.AlarmType_CORRUPT
	return damage(err)
}
