package oncewire

import (
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/golden"
)

func TestTicketsAndTagsMatchTheirSamples(t *testing.T) {
	ticket := Ticket{Cluster: 1, Issued: time.Second}
	golden.Check(t, "once", 1, golden.Set{
		"ticket": Encode(ticket),
		"tag":    Encode(Tag{Ticket: ticket, Caller: [16]byte{2}, Turn: 3}),
		"names":  fmt.Appendln(nil, Service, TicketMethod, TagKey, LeadsKey, DecidedKey),
	})
}
