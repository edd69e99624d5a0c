// Added to Go's runtime, which takes its randomness past the C library.

package runtime

var (
	perfgateIsUntouched bool
	perfgateSeed        string
	perfgateMonitorWait uint32
	perfgateNeedsZero   uint8
)

// It is too early for the runtime's own list of variables.
func perfgateVariable(start string) string {
	for index := argc + 1; argv_index(argv, index) != nil; index++ {
		if each := gostringnocopy(argv_index(argv, index)); len(each) > len(start) && each[:len(start)] == start {
			return each[len(start):]
		}
	}
	return ""
}

// Stands in for the kernel's random bytes, from which hashes and `math/rand` start.
func perfgateSeeded(random []byte) []byte {
	if perfgateIsUntouched = perfgateVariable("PERFGATE_GO_UNTOUCHED=") != ""; !perfgateIsUntouched {
		perfgateSeed = perfgateVariable("PERFGATE_SEED=")
	}
	for at := 0; at < len(random) && perfgateSeed != ""; at++ {
		random[at] = perfgateSeed[at%len(perfgateSeed)]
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
	if perfgateIsUntouched {
		return
	}
	// Without any monitor, a benchmark that waits in a system call for another goroutine would hang.
	perfgateMonitorWait = 250_000
	// Memory that was just given back to the kernel would not have to be cleared.
	perfgateNeedsZero = 1
}
