package ledgersim

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim"
)

const (
	// MaxPower bounds a private miner's share. Near a half, races take for ever.
	MaxPower = 0.45
	// raceDifficulty is low, as it does not change who finds the next block.
	raceDifficulty = 4
	// hopeless is the chance of catching up at which a private miner gives up.
	hopeless = 1e-6
)

// A Race sets a private miner against the rest, as in section 11 of the Bitcoin paper.
// Both start from one block, and stamp their blocks so that the difficulty stays put.
type Race struct {
	// Power is the private miner's share of the hashes.
	Power       float64
	Depth, Runs int
	Seed        uint64
}

// Odds are a private miner's against a block of some depth.
type Odds struct {
	Depth int `json:"depth"`
	// Paper is by the paper's formula, which is for drawing level, and which takes the
	// honest blocks to come at exactly their mean rate.
	Paper float64 `json:"paper"`
	// Level and Ahead are measured. Only getting ahead moves a node.
	Level      float64 `json:"draws_level"`
	LevelExact float64 `json:"draws_level_exact"`
	Ahead      float64 `json:"gets_ahead"`
	AheadExact float64 `json:"gets_ahead_exact"`
}

// Measure runs the races for each depth from 1, for as long as proceed returns true. It
// fails if a node halts without being overtaken, or is overtaken and goes on.
func (r Race) Measure(proceed func() bool) (table []Odds, err error) {
	for depth := 1; depth <= r.Depth; depth++ {
		rules, err := chain.NewRules(chain.Charter{Ordering: chain.ProofOfWork, Depth: uint64(depth), Interval: time.Second, Difficulty: raceDifficulty}, verify)
		if err != nil {
			return nil, err
		}
		random, level, ahead := sim.NewRand(r.Seed, uint64(depth)), 0, 0
		for run := 0; run < r.Runs && proceed(); run++ {
			lead, err := r.run(rules, random)
			if err != nil {
				return nil, fmt.Errorf("race %d at depth %d: %w", run+1, depth, err)
			}
			level, ahead = level+min(max(lead+1, 0), 1), ahead+max(lead, 0)
		}
		table = append(table, Odds{
			Depth: depth, Paper: paperOdds(r.Power, depth),
			Level: float64(level) / float64(r.Runs), LevelExact: exactOdds(r.Power, depth, 0),
			Ahead: float64(ahead) / float64(r.Runs), AheadExact: exactOdds(r.Power, depth, 1),
		})
	}
	return table, nil
}

// A side is a chain that is being mined.
type side struct {
	rules  *chain.Rules
	blocks []chain.Block
	next   chain.Block
}

// draft begins the block after a tip, exactly one interval later.
func (s *side) draft(tip chain.Header, random *rand.Rand) {
	s.next = chain.NewBlock(tip, 0, nil)
	s.next.Header = s.rules.Stamp(tip, s.next.Header, tip.Time+s.rules.Interval)
	s.next.Nonce = random.Uint64()
}

// hash tries one nonce.
func (s *side) hash(random *rand.Rand) (found bool) {
	if s.next.Header, found = chain.Mine(s.next.Header, 1); found {
		s.blocks = append(s.blocks, s.next)
		s.draft(s.next.Header, random)
	}
	return found
}

// run returns the private miner's best lead, up to 1, once the first block is final.
// A node follows the honest chain, and is shown the private one when that is level or ahead.
func (r Race) run(rules *chain.Rules, random *rand.Rand) (best int, err error) {
	const now = math.MaxInt64 / 2
	honest, private := &side{rules: rules}, &side{rules: rules}
	honest.draft(rules.Genesis, random)
	private.draft(rules.Genesis, random)
	node, trail, shown, final := pow.NewTree(rules, rules.Genesis, chain.NewAuthors()), new(pow.Trail), 0, false
	giveUp := int(math.Log(hopeless) / math.Log(r.Power/(1-r.Power)))
	for best = -1; ; {
		if random.Float64() < r.Power {
			private.hash(random)
		} else if honest.hash(random) {
			change, err := node.Add(honest.blocks[len(honest.blocks)-1], now)
			if final = final || len(change.Final) > 0; err != nil {
				return best, err
			}
		}
		lead := len(private.blocks) - len(honest.blocks)
		if !final {
			continue
		}
		for ; lead >= 0 && shown < len(private.blocks) && err == nil; shown++ {
			_, err = node.Follow(trail, private.blocks[shown], now)
		}
		switch best = max(best, min(lead, 1)); {
		case errors.Is(err, pow.ErrDeepFork) != (lead > 0) || err != nil && lead <= 0:
			return best, fmt.Errorf("with the private miner's lead at %d, the node said: %v", lead, err) //nolint:errorlint // it may be nil
		case lead > 0 || lead < -giveUp:
			return best, nil
		}
	}
}

// paperOdds is the formula of section 11: the private miner's blocks, by the time that
// the others have z, are taken to follow a Poisson distribution.
func paperOdds(q float64, z int) float64 {
	ratio := q / (1 - q)
	mean, odds := float64(z)*ratio, 1.0
	for k, chance := 0, math.Exp(-mean); k < z; k++ {
		odds -= chance * (1 - math.Pow(ratio, float64(z-k)))
		chance *= mean / float64(k+1)
	}
	return odds
}

// exactOdds takes them to follow the negative binomial distribution, as they do, and is
// for reaching a given lead.
func exactOdds(q float64, z, lead int) float64 {
	odds := 1.0
	for k, chance := 0, math.Pow(1-q, float64(z)); k < z+lead; k++ {
		odds -= chance * (1 - math.Pow(q/(1-q), float64(z+lead-k)))
		chance *= q * float64(z+k) / float64(k+1)
	}
	return odds
}
