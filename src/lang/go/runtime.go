// Added to Go's runtime, which takes its randomness past the C library.

package runtime

var (
	perfgateSeed        string
	perfgateMonitorWait uint32
	perfgateNeedsZero   uint8
)

// Stands in for the kernel's random bytes, from which hashes and `math/rand` start.
func perfgateSeeded(random []byte) []byte {
	const name = "PERFGATE_SEED="
	for index := argc + 1; argv_index(argv, index) != nil; index++ {
		if each := gostringnocopy(argv_index(argv, index)); len(each) > len(name) && each[:len(name)] == name {
			perfgateSeed = each[len(name):]
			for at := range random {
				random[at] = perfgateSeed[at%len(perfgateSeed)]
			}
		}
	}
	return random
}

// Starts this thread's generator anew, from the seed and `salt`.
func PerfgateReseed(salt string) {
	if perfgateSeed == "" {
		return
	}
	var seed uint64
	for _, each := range perfgateSeed + salt {
		seed = (seed ^ uint64(each)) * 0x100000001b3
	}
	perfgateRestart(getg().m, seed)
}

// Takes what goes by the clock out of a count.
func PerfgateHoldStill() {
	// Without any monitor, a benchmark that waits in a system call for another goroutine would hang.
	perfgateMonitorWait = 250_000
	// Memory that was just given back to the kernel would not have to be cleared.
	perfgateNeedsZero = 1
}
