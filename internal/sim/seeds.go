//rules:nondeterministic it spreads whole runs over the cores, and takes their results in order

package sim

// EachSeed makes the runs of consecutive seeds, so many at a time. It gives their results
// to take in order of seed, so nothing depends on the number of cores, until take returns false.
func EachSeed[T any](first uint64, runs, workers int, run func(seed uint64) T, take func(T) (more bool)) {
	turns := make(chan struct{}, workers)
	var ahead []chan T // runs that have been started, by seed
	for started, more := 0, runs > 0; more; {
		for ; started < runs && len(ahead) < 4*workers; started++ {
			result := make(chan T, 1)
			ahead = append(ahead, result)
			turns <- struct{}{}
			go func(seed uint64) {
				result <- run(seed)
				<-turns
			}(first + uint64(started))
		}
		more = take(<-ahead[0]) && len(ahead) > 1
		ahead = ahead[1:]
	}
	for _, result := range ahead {
		<-result
	}
}
