package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"

	"github.com/synod/synod"
)

// The first byte of a command says what it does.
const (
	add   = 'a' // queues the rest as a letter
	claim = 'c' // draws the next fencing token
	done  = 'd' // drops the letter whose number is the rest
)

// An outbox is the state machine: the letters that have yet to be sent.
type outbox struct {
	Token   uint64
	Sent    uint64 // the first of Letters has the next number
	Letters [][]byte
}

func (o *outbox) Apply(cmd synod.Command) []byte {
	if len(cmd.Data) == 0 {
		return nil
	}
	switch rest := cmd.Data[1:]; cmd.Data[0] {
	case add:
		o.Letters = append(o.Letters, bytes.Clone(rest))
	case claim:
		o.Token++
		return strconv.AppendUint(nil, o.Token, 10)
	case done:
		if len(o.Letters) > 0 && string(rest) == strconv.FormatUint(o.Sent+1, 10) {
			o.Sent, o.Letters = o.Sent+1, o.Letters[1:]
		}
	}
	return nil
}

func (o *outbox) Freeze() io.WriterTo {
	state, _ := json.Marshal(o) // numbers and bytes cannot fail
	return bytes.NewReader(state)
}

func (o *outbox) Restore(r io.Reader) error {
	*o = outbox{}
	return json.NewDecoder(r).Decode(o)
}
