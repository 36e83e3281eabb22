package pow

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/ledger/chain"
)

// A directory holds the archive of final blocks, and a snapshot that is replaced
// whenever the tip moves. Its meta is the archive's mark, and its body
//
//	count block... store
//
// where the blocks are those of the best chain that are not yet final. Without
// them, nodes that all restart could mine a rival to a block that one had settled.
const (
	ArchiveName = "pow-blocks"
	TipName     = "pow-tip"
	scratchName = "pow-tip.new"
)

// maxUnsavedWeight bounds the final blocks that wait for the disk. Beyond it the
// node takes no more.
const maxUnsavedWeight = 16 * chain.MaxBlockWeight

// vault is what belongs to process.LaneState.
type vault struct {
	file    process.File
	archive *archive.Archive
	store   *chain.Store
	err     error // the first failure, after which nothing more is done
}

// saving tracks what the vault lacks.
type saving struct {
	busy, stale bool
	unsaved     []chain.Block // final, and not known to be in the store
	weight      int
	undone      int
}

func (s *saving) note(c Change) {
	s.stale = s.stale || len(c.Adopted) > 0
	s.unsaved, s.undone = append(s.unsaved, c.Final...), s.undone+c.Undone
	for _, b := range c.Final {
		s.weight += chain.BlockWeight(b)
	}
}

func (s *saving) behind() bool { return s.weight > maxUnsavedWeight }

func (n *Node) boot() {
	cfg := n.cfg
	n.onVault(func(disk process.Disk, v *vault) (completion, error) {
		unsettled, err := v.load(disk, cfg)
		if errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, archive.ErrDamaged) {
			err = fmt.Errorf("%w; if the other nodes are sound, empty the directory, and it will resync", err)
		}
		if err != nil {
			return nil, err
		}
		tree := NewTree(cfg.Rules, v.store.Tip(), v.store.Authors().Copy())
		for _, b := range unsettled {
			if _, err := tree.Add(b, math.MaxInt64-MaxLead); err != nil { // whatever the clock says now
				return nil, fmt.Errorf("%s has a bad block %d: %w", TipName, b.Height, err)
			}
		}
		return func() { n.tree = tree }, nil
	})
}

// savedTip is the content of the file TipName.
type savedTip struct {
	archived  archive.Prefix
	unsettled []chain.Block
	store     []byte
}

func readTip(disk process.Disk) (tip savedTip, err error) {
	_, err = snapshot.Read(disk, TipName, func(meta []byte, r io.Reader) error {
		body, err := io.ReadAll(r)
		head, in := wire.NewReader(meta), wire.NewReader(body)
		tip = savedTip{archive.ReadPrefix(head), readBlocks(in), in.Take(in.Len())}
		return errors.Join(err, head.Finish())
	})
	return tip, err
}

func (v *vault) load(disk process.Disk, cfg Config) (unsettled []chain.Block, err error) {
	tip, err := readTip(disk)
	blank := errors.Is(err, fs.ErrNotExist)
	if err != nil && !blank {
		return nil, err
	}
	if err := archive.Check(disk, ArchiveName, tip.archived); err != nil {
		return nil, err
	}
	if v.file, err = archive.Open(disk, ArchiveName); err != nil {
		return nil, err
	}
	if v.archive = archive.New(v.file); blank {
		return nil, v.bootstrap(disk, cfg.Rules)
	}
	if err := v.archive.Resume(tip.archived); err != nil {
		return nil, err
	}
	if v.store, err = chain.RestoreStore(tip.store, v.archive, cfg.Verify); err != nil {
		return nil, err
	}
	return tip.unsettled, chain.Differs(v.store.Rules(), cfg.Rules)
}

// bootstrap starts a ledger, but not over the blocks of one that has lost its tip.
func (v *vault) bootstrap(disk process.Disk, rules *chain.Rules) error {
	v.store = chain.NewStore(rules, v.archive)
	size, err := v.file.Size()
	if err != nil {
		return err
	}
	if size > v.archive.Size() {
		return fmt.Errorf("%w: %s is missing", archive.ErrDamaged, TipName)
	}
	return v.save(disk, nil)
}

func (v *vault) save(disk process.Disk, unsettled []chain.Block) error {
	if err := v.archive.Flush(); err != nil {
		return err
	}
	if err := v.file.Sync(); err != nil {
		return err
	}
	_, err := snapshot.Write(disk, scratchName, v.archive.Prefix().AppendTo(nil), func(w io.Writer) error {
		_, _ = w.Write(wire.AppendList(nil, unsettled, chain.AppendBlock)) // Write keeps the first error
		_, err := v.store.Freeze().WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	if err := disk.Rename(scratchName, TipName); err != nil {
		return err
	}
	return disk.SyncDir()
}

func (n *Node) pollSaving() {
	s := &n.saving
	if s.busy || !s.stale {
		return
	}
	s.busy, s.stale = true, false
	final, weight, unsettled := slices.Clone(s.unsaved), s.weight, n.tree.Unsettled()
	n.onVault(func(disk process.Disk, v *vault) (completion, error) {
		var settled []Settled
		for _, b := range final {
			settled = append(settled, Settled{v.store.Append(b), b.Transactions})
		}
		return func() {
			s.busy, s.unsaved, s.weight = false, slices.Delete(s.unsaved, 0, len(final)), s.weight-weight
			for _, each := range settled {
				n.out.Output(each)
			}
		}, v.save(disk, unsettled)
	})
}
