// Added to Go's own `testing` package. It follows the orders that `driver.c` describes, since
// calling C would change how a project is built.

package testing

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

const (
	perfgateDumpWithLabel        = 0x43540003
	perfgateStartInstrumentation = 0x43540004
	perfgateStopInstrumentation  = 0x43540005
)

// Valgrind knows its instructions, which do nothing on a real CPU.
//
//go:noescape
func perfgateRequest(words *[6]uintptr)

type perfgateItem struct {
	place, iterations, seconds int
}

var perfgate struct {
	folder, task string
	// By name. Each is removed once it has begun.
	items   map[string]perfgateItem
	parents map[*common]bool
	// How often each benchmark's function has been called.
	calls map[*B]int
	// How often a timer has been started.
	starts int

	// How often a timer has been reset, and how often the counted one is yet to be.
	resets, resetsLeft int

	counted                *B
	hasCounts              bool
	label, forget, outside []byte
	// Is told whether the counted routine is running.
	follow func(isOpen bool)

	questions, answers *os.File
}

func init() {
	if perfgate.folder = os.Getenv("PERFGATE_ORDER"); perfgate.folder == "" {
		return
	}
	text, err := os.ReadFile(perfgate.folder + "/order")
	perfgateEnsure(err)
	// A benchmark may start its own program again.
	os.Unsetenv("PERFGATE_ORDER")
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	perfgate.task, perfgate.items = lines[0], map[string]perfgateItem{}
	perfgate.parents, perfgate.calls = map[*common]bool{}, map[*B]int{}
	for place, line := range lines[1:] {
		item := perfgateItem{place: place}
		fmt.Sscanf(line, "%d %d", &item.iterations, &item.seconds)
		perfgate.items[strings.SplitN(line, " ", 3)[2]] = item
	}
	if perfgate.task == "allocations" {
		// Each processor has its own pools.
		runtime.GOMAXPROCS(1)
	}
	if perfgate.task == "count" || perfgate.task == "allocations" {
		// The collector goes by the clock. Time still covers it.
		debug.SetGCPercent(-1)
		debug.SetMemoryLimit(2 << 30)
		runtime.PerfgateHoldStill()
		// It would take the stack of an allocation now and then.
		runtime.MemProfileRate = 0
	}
}

func perfgateEnsure(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func perfgateOpen(name string, flags int) *os.File {
	// Not through os.OpenFile, whose poller would wake another thread for each batch.
	descriptor, err := syscall.Open(perfgate.folder+"/"+name, flags|syscall.O_CLOEXEC, 0o600)
	perfgateEnsure(err)
	return os.NewFile(uintptr(descriptor), name)
}

func perfgateReport(words ...any) {
	results := perfgateOpen("results", os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	_, err := fmt.Fprintln(results, words...)
	perfgateEnsure(err)
	results.Close()
}

func perfgateAsk(code uintptr, label []byte) {
	words := [6]uintptr{code}
	if label != nil {
		words[1] = uintptr(unsafe.Pointer(&label[0]))
	}
	perfgateRequest(&words)
}

func (b *B) StartTimer() {
	wasOn := b.timerOn
	perfgate.starts++
	b.ownStartTimer()
	if b == perfgate.counted && !wasOn {
		perfgate.follow(perfgate.resetsLeft <= 0)
		perfgateAsk(perfgateDumpWithLabel, perfgate.outside)
	}
}

func (b *B) StopTimer() {
	if b == perfgate.counted && b.timerOn {
		perfgateAsk(perfgateDumpWithLabel, perfgate.label)
		perfgate.hasCounts = true
		perfgate.follow(false)
	}
	b.ownStopTimer()
}

func (b *B) ResetTimer() {
	b.ownResetTimer()
	perfgate.resets++
	if b == perfgate.counted {
		if perfgate.hasCounts {
			perfgateAsk(perfgateDumpWithLabel, perfgate.forget)
		}
		perfgate.hasCounts = false
		perfgate.resetsLeft--
		perfgate.follow(b.timerOn && perfgate.resetsLeft <= 0)
		perfgateAsk(perfgateDumpWithLabel, perfgate.outside)
	}
}

// Stands in for the collection before each call of a benchmark's function.
func (b *B) perfgatePrepare() {
	runtime.GC()
	if perfgate.task == "" || b.name == "" {
		return
	}
	// So that no benchmark's randomness depends on those before it.
	perfgate.calls[b]++
	runtime.PerfgateReseed(b.perfgateName() + strconv.Itoa(perfgate.calls[b]))
	if perfgate.task == "count" {
		perfgateGrowStack(0)
	}
	if b == perfgate.counted {
		perfgateAsk(perfgateStartInstrumentation, nil)
	}
}

// Callgrind loses track of calls when a stack moves.
//
//go:noinline
func perfgateGrowStack(depth int) byte {
	var frame [32 << 10]byte
	if depth < 8 {
		frame[depth] = perfgateGrowStack(depth + 1)
	}
	return frame[depth/2]
}

func (b *B) isPerfgates() bool { return perfgate.task != "" && b.parent != nil && b.name != "" }

// Without the digits of a pointer into the heap, which differ in every process.
func (b *B) perfgateName() string {
	parts := strings.Split(b.name, "0x")
	for i := 1; i < len(parts); i++ {
		rest := strings.TrimLeft(parts[i], "0123456789abcdef")
		digits := parts[i][:len(parts[i])-len(rest)]
		// A mask or a round number is the benchmark's own.
		isRound := len(strings.Trim(digits, "0f")) < 3
		if (len(digits) == 10 && strings.HasPrefix(digits, "c0")) || (len(digits) > 10 && len(digits) <= 12 && !isRound) {
			parts[i] = rest
		}
	}
	return strings.Join(parts, "0x")
}

// Calls the function once, which finds its sub-benchmarks. True if it is to be measured itself.
func (b *B) run1() bool {
	if !b.isPerfgates() {
		return b.ownRun1()
	}
	perfgate.parents[b.parent] = true
	isWanted := perfgate.task == "list"
	for name := range perfgate.items {
		isWanted = isWanted || name == b.perfgateName() || strings.HasPrefix(name, b.perfgateName()+"/")
	}
	if !isWanted {
		return false
	}
	// One benchmark's failure is not its parents'.
	for each := b.parent; each != nil; each = each.parent {
		defer func(parent *common, hadFailed bool) { parent.failed = hadFailed }(each, each.failed)
	}
	isMeasurable := b.ownRun1()
	// One that fails is listed too, since it may not have got to all of its sub-benchmarks.
	if b.failed || (isMeasurable && !perfgate.parents[&b.common]) {
		b.perfgateDrive()
	} else if b.skipped && perfgate.task == "list" {
		perfgateReport("skip", b.perfgateName())
	}
	return false
}

func (b *B) perfgateDrive() {
	item, isOrdered := perfgate.items[b.perfgateName()]
	if perfgate.task == "list" {
		perfgateReport("name", b.perfgateName())
	}
	if !isOrdered {
		return
	}
	delete(perfgate.items, b.perfgateName())
	perfgateReport("began", item.place)
	iterations, whole, traits := item.iterations, time.Duration(0), 0
	switch perfgate.task {
	case "stay":
		b.perfgateStay(item)
		return
	case "pace":
		iterations, whole = b.perfgatePace(item)
		iterations, whole, traits = b.perfgateOutgrowSetUp(item, iterations, whole)
	case "count":
		file := perfgateOpen("open-region", os.O_RDWR)
		shared, err := syscall.Mmap(int(file.Fd()), 0, 4, syscall.PROT_WRITE|syscall.PROT_READ, syscall.MAP_SHARED)
		perfgateEnsure(err)
		b.perfgateCount(item, func(isOpen bool) {
			if shared[0] = 0; isOpen {
				shared[0] = byte(item.place + 1)
			}
		})
	case "allocations":
		b.perfgateCountAllocations(item)
	default:
		b.perfgateBatch(item, iterations/10+1)
		b.perfgateBatch(item, iterations)
		for unit, value := range b.extra {
			if unit != "ns/op" {
				perfgateReport("figure", item.place, value, unit)
			}
		}
	}
	perfgateReport("done", item.place, iterations, int64(b.duration), int64(whole), 0, traits|b.perfgateTraits())
}

// A first batch warms up, and tells which reset of the timer ends the set-up.
func (b *B) perfgateCount(item perfgateItem, follow func(isOpen bool)) {
	before := perfgate.resets
	b.perfgateBatch(item, item.iterations)
	label := fmt.Sprintf("perfgate %d\x00", item.place)
	perfgate.label, perfgate.forget, perfgate.outside = []byte(label), []byte("Forget: "+label), []byte("Metadata: outside\x00")
	perfgate.counted, perfgate.resetsLeft, perfgate.follow = b, perfgate.resets-before, follow
	b.perfgateBatch(item, item.iterations)
	perfgate.counted, perfgate.hasCounts = nil, false
	perfgateAsk(perfgateStopInstrumentation, nil)
}

// Writes DHAT's format. The totals are those of `-benchmem`, and Go's heap profile says where they were made.
func (b *B) perfgateCountAllocations(item perfgateItem) {
	b.perfgateCount(item, func(isOpen bool) {
		if runtime.MemProfileRate = 0; isOpen {
			runtime.MemProfileRate = 1
		}
	})
	b.perfgateBatch(item, item.iterations)
	calls := int64(item.iterations)
	bytes, blocks := int64(b.netBytes)/calls*calls, int64(b.netAllocs)/calls*calls
	// The profile lags by two collections.
	runtime.GC()
	runtime.GC()
	count, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, count)
	count, _ = runtime.MemProfile(records, true)
	var sites, names []string
	for _, record := range records[:count] {
		var places []string
		for frames, hasMore := runtime.CallersFrames(record.Stack()), true; hasMore; {
			var frame runtime.Frame
			frame, hasMore = frames.Next()
			places = append(places, strconv.Itoa(len(names)))
			names = append(names, strconv.Quote(fmt.Sprintf("0x0: %s (%s:%d)", frame.Function, frame.File, frame.Line)))
		}
		// What the runtime makes now and then is no routine's.
		if 2*record.AllocObjects >= calls || record.AllocBytes >= calls {
			sites = append(sites, fmt.Sprintf(`{"tb":%d,"tbk":%d,"fs":[%s]}`, record.AllocBytes, record.AllocObjects, strings.Join(places, ",")))
			bytes, blocks = bytes-record.AllocBytes, blocks-record.AllocObjects
		}
	}
	sites = append(sites, fmt.Sprintf(`{"tb":%d,"tbk":%d,"fs":[]}`, bytes, blocks))
	text := `{"pps":[` + strings.Join(sites, ",") + `],"ftbl":[` + strings.Join(names, ",") + `]}`
	perfgateEnsure(os.WriteFile(perfgate.folder+"/allocations.json", []byte(text), 0o600))
}

// Many benchmarks leave their set-up on the timer, or fill a pool in their first calls, since `go test` runs
// them for a second. So this lengthens a batch for as long as that makes an iteration cheaper.
func (b *B) perfgateOutgrowSetUp(item perfgateItem, iterations int, whole time.Duration) (int, time.Duration, int) {
	const timesSetUp = 8
	traits := 0
	for inside := b.duration; whole < time.Second/3 && iterations < 1e8; inside = b.duration {
		longer := b.perfgateBatch(item, 4*iterations)
		isCheaper := 2*b.duration < 5*inside || (traits != 0 && b.duration < 3*inside)
		if !isCheaper && traits == 0 {
			b.duration = inside
			break
		}
		if iterations, whole, traits = 4*iterations, longer, timesSetUp; !isCheaper {
			break
		}
	}
	return iterations, whole, traits
}

// The bits are those of `driver.c`.
func (b *B) perfgateTraits() int {
	const ownTimer, untimedWork, hasFigures = 1, 2, 32
	traits := 0
	for unit, value := range b.extra {
		if unit != "ns/op" {
			traits |= hasFigures
		} else if value > 0 {
			traits |= ownTimer | untimedWork
		}
	}
	return traits
}

// Finds a batch that is long enough to time. Also gives its time with each iteration's set-up.
func (b *B) perfgatePace(item perfgateItem) (int, time.Duration) {
	once := b.perfgateBatch(item, 1)
	for iterations := 1; ; iterations *= 4 {
		isShort := func(inside, whole time.Duration) bool {
			return inside < 2*time.Millisecond && whole < 10*time.Millisecond && iterations < 1e8
		}
		inside, whole := b.perfgateTry(item, iterations, once)
		// A busy machine stretches some batches, so only the shortest of three is believed.
		for tries := 1; tries < 3 && !isShort(inside, whole) && whole <= 200*time.Millisecond; tries++ {
			if nextInside, nextWhole := b.perfgateTry(item, iterations, once); nextWhole < whole {
				inside, whole = nextInside, nextWhole
			}
		}
		if !isShort(inside, whole) {
			b.duration = inside
			return iterations, whole
		}
	}
}

// One batch's time on the timer, and with each iteration's set-up. `once` is a call of one iteration.
func (b *B) perfgateTry(item perfgateItem, iterations int, once time.Duration) (inside, whole time.Duration) {
	starts := perfgate.starts
	whole = b.perfgateBatch(item, iterations) - once
	// No loop runs twenty times in a nanosecond.
	if whole > 100*time.Millisecond && 20*int(b.duration) < iterations {
		b.Error("its timer does not run during its loop; call b.StartTimer before that")
		b.perfgateBatch(item, 1)
	}
	hasPauses := perfgate.starts-starts >= iterations && iterations > 4
	if whole < b.duration || !hasPauses {
		whole = b.duration
	}
	return b.duration, whole
}

// Returns the whole call's time, which includes the benchmark's own set-up.
func (b *B) perfgateBatch(item perfgateItem, iterations int) time.Duration {
	end := func(status int) {
		os.Stderr.Write(b.output)
		perfgateReport("ended", item.place, status)
		os.Exit(1)
	}
	alarm := time.AfterFunc(time.Duration(item.seconds)*time.Second, func() { end(int(syscall.SIGALRM)) })
	defer alarm.Stop()
	// `b.Loop` goes by this.
	b.benchTime = durationOrCountFlag{n: iterations}
	start := time.Now()
	if !b.failed {
		// `b.Fatal` ends the goroutine that calls it.
		go func() {
			defer func() { b.signal <- true }()
			b.runN(iterations)
		}()
		<-b.signal
	}
	if b.failed || b.skipped {
		end(1 << 8)
	}
	if own := b.extra["ns/op"]; own > 0 {
		b.duration = time.Duration(own * float64(iterations))
	}
	return time.Since(start)
}

// Until it is asked for no iterations.
func (b *B) perfgateStay(item perfgateItem) {
	if perfgate.answers == nil {
		perfgate.questions, perfgate.answers = perfgateOpen("questions", os.O_RDONLY), perfgateOpen("answers", os.O_RDWR)
	}
	number := uint64(item.place)
	bytes := (*[8]byte)(unsafe.Pointer(&number))[:]
	for {
		_, err := perfgate.answers.Write(bytes)
		perfgateEnsure(err)
		_, err = io.ReadFull(perfgate.questions, bytes)
		perfgateEnsure(err)
		if number == 0 {
			return
		}
		b.perfgateBatch(item, int(number))
		number = uint64(b.duration)
	}
}
