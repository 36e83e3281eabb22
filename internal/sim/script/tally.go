package script

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/synod/synod/internal/consensus/machine"
)

// tally is the state machine of every script: a checksum of all commands so far.
// A command that is lost, repeated or out of place changes every later result.
type tally struct {
	sum     uint32
	ballast int // bytes added to a snapshot, so that it takes time to send
}

func (t *tally) Apply(cmd machine.Command) []byte {
	t.sum = crc32.Update(t.sum+1, crc32.IEEETable, cmd.Data)
	return binary.LittleEndian.AppendUint32(nil, t.sum)
}

func (t *tally) Freeze() io.WriterTo {
	state := make([]byte, 4+t.ballast)
	binary.LittleEndian.PutUint32(state, t.sum)
	return bytes.NewReader(state)
}

func (t *tally) Restore(r io.Reader) error {
	if err := binary.Read(r, binary.LittleEndian, &t.sum); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, r, int64(t.ballast))
	return err
}
