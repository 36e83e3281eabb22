package journal

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
)

// Every file is called journal-OWNER-ROLE. The role is a segment's number or
// one of the words below. Numbers have 16 hexadecimal digits, so that the order
// of names is the order of segments.
const (
	namePrefix   = "journal-"
	roleSpare    = "spare"    // becomes the next segment
	rolePrepared = "prepared" // belongs to PrepareSpare until AdoptSpare
)

// Owner returns the owner of a journal's file, or false for any other name.
func Owner(fileName string) (owner uint64, ok bool) {
	owner, role, ok := splitName(fileName)
	_, isSegment := parseNumber(role)
	if !ok || !isSegment && role != roleSpare && role != rolePrepared {
		return 0, false
	}
	return owner, true
}

// SegmentName returns the name of the file that holds a [Location]'s segment.
func SegmentName(owner, number uint64) string { return fileName(owner, formatNumber(number)) }

func fileName(owner uint64, role string) string {
	return namePrefix + formatNumber(owner) + "-" + role
}

func splitName(name string) (owner uint64, role string, ok bool) {
	rest, hasPrefix := strings.CutPrefix(name, namePrefix)
	digits, role, _ := strings.Cut(rest, "-")
	owner, ok = parseNumber(digits)
	return owner, role, ok && hasPrefix
}

func formatNumber(n uint64) string { return fmt.Sprintf("%016x", n) }

func parseNumber(s string) (uint64, bool) {
	n, err := strconv.ParseUint(s, 16, 64)
	return n, err == nil && s == formatNumber(n)
}

// A segmentID names one segment among those of all journals.
type segmentID struct {
	owner, number uint64
	key           *key // unknown until a header has been read
}

// sibling returns another segment of the same journal.
func (id segmentID) sibling(number uint64) segmentID {
	id.number = number
	return id
}

func (id segmentID) name() string { return SegmentName(id.owner, id.number) }

func (id segmentID) damaged(offset int64, what string) error {
	return fmt.Errorf("%w: file %s, offset %d: %s", ErrDamaged, id.name(), offset, what)
}

// listSegments returns the owner's segments, oldest first.
func listSegments(disk process.Disk, owner uint64) ([]segmentID, error) {
	names, err := disk.List()
	if err != nil {
		return nil, err
	}
	var ids []segmentID
	for _, name := range names {
		found, role, ok := splitName(name)
		if number, isSegment := parseNumber(role); ok && isSegment && found == owner {
			ids = append(ids, segmentID{owner: owner, number: number})
		}
	}
	return ids, nil
}
