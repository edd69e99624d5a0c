// Added to Go's runtime, which takes its randomness past the C library.

package runtime

var (
	perfgateSeed        string
	perfgateMonitorWait uint32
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

// Stopping it altogether would hang a benchmark that waits in a system call for another goroutine.
func PerfgateSlowMonitor() { perfgateMonitorWait = 250_000 }
