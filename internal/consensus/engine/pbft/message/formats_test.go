package message

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/testing/golden"
)

// Some messages are journal records too, and some are nothing else.
func TestMessagesAndRecordsMatchTheirSamples(t *testing.T) {
	digest, signature, other := BatchDigest([]byte("batch")), engine.Signature{1}, engine.Signature{2}
	view, vote := Era(2).FirstView()+3, Vote{Voter: 1, Signature: signature}
	application := Application{Era: 2, ID: 0x0102030405060708, Vote: vote}
	entry := Entry{Batch: digest, Step: time.Millisecond, Parent: 5, Readmits: application}
	statement := Statement{Claim: Commits, View: view, Slot: 300, Digest: digest}
	certificate := Certificate{Statement: statement, Votes: []Vote{vote}}
	proof := Proof{Entry: entry, Certificate: certificate}
	change := ViewChange{View: view, Stable: certificate, Prepared: []Proof{proof}, Vote: vote}
	set := golden.Set{"proof": proof.Encode()}
	for name, m := range map[string]Message{
		"pre-prepare":  PrePrepare{View: view, Slot: 300, Entry: Entry{Batch: digest, Step: 1, Parent: 5}, Signature: signature},
		"prepare":      Prepare{View: view, Slot: 300, Digest: digest, Signature: signature, Primary: other},
		"commit":       Commit{View: view, Slot: 300, Digest: digest, Signature: signature},
		"checkpoint":   Checkpoint{Slot: 300, Digest: digest, Signature: signature},
		"stable":       Stable{certificate},
		"complaint":    Complaint{View: view, Signature: signature},
		"grounds":      Grounds{certificate},
		"view change":  change,
		"new view":     NewView{View: view, Changes: []ViewChange{change}},
		"status":       Status{View: view, Voting: true, Released: 6, Decided: 300, Stable: 288, Assigned: 7, Snapshot: Snapshot{Slot: 8, Size: 9, Digest: digest}},
		"ask":          Ask{From: 300},
		"decisions":    Decisions{},
		"application":  application,
		"equivocation": Equivocation{Voter: 1, First: statement, Other: Digest{3}, Signatures: [2]engine.Signature{signature, other}},
		"prepared":     Prepared{proof},
		"learned":      Learned{Slot: 300, Batch: digest},
		"decided":      Decided{Slot: 300, Entry: entry},
		"covered":      Covered{Slot: 300},
	} {
		set[name] = Encode(m)
		if signed, ok := m.(interface{ Statement() Statement }); ok {
			set[name+", as signed"] = signed.Statement().Bytes()
		}
	}
	golden.Check(t, "pbft-messages", 1, set)
}
