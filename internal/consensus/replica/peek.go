package replica

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// FrameInfo is what an observer, such as the simulator, can tell of a frame.
type FrameInfo struct {
	Kind     string
	From, To engine.NodeID
	// EngineHead is the engine's part, if Kind is "engine".
	EngineHead []byte
}

// Peek describes a frame without decoding all of it.
func Peek(frame []byte) FrameInfo {
	in := wire.NewReader(frame)
	in.Word()
	info := FrameInfo{From: engine.NodeID(in.Word()), To: engine.NodeID(in.Word())}
	kind := in.Byte()
	if int(kind) < len(frameKinds) {
		info.Kind = frameKinds[kind]
	}
	if kind == kindEnginePacket {
		info.EngineHead = in.Bytes()
	}
	return info
}
