package launch

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/kv/etcdapi"
)

// changeFlags say which changes of members a member takes from etcd's clients.
type changeFlags struct {
	maxLearners int
	strict      bool
}

func (f *changeFlags) register(flags *pflag.FlagSet) {
	flags.IntVar(&f.maxLearners, "max-learners", -1, "most learners that etcd's clients may add through this member, or -1 for any")
	flags.BoolVar(&f.strict, "strict-reconfig-check", true, "refuse them at once a change that would lose the quorum, which otherwise times out")
	addExperimentalName(flags, "max-learners")
}

func (f *changeFlags) config() etcdapi.Changes {
	c := etcdapi.Changes{Unchecked: !f.strict}
	if f.maxLearners >= 0 {
		c.MaxLearners = cmp.Or(f.maxLearners, -1)
	}
	return c
}
