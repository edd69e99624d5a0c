// Stands in for `runtime.go` in a Go whose runtime that does not fit.

package runtime

func PerfgateReseed(salt string) {}

func PerfgateHoldStill() {}
