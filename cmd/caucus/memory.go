package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// returnMemoryWhenQuiet gives the system back what a burst of work leaves behind, which the runtime
// would keep for as long as the process is idle. A collection is the sign of a burst, so that
// nothing runs between them.
func returnMemoryWhenQuiet() {
	const pause, trickle = time.Second / 2, 128 << 10
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	for collected := make(chan struct{}); ; {
		runtime.AddCleanup(new(*byte), func(done chan struct{}) { done <- struct{}{} }, collected)
		<-collected
		for busy := true; busy; {
			before := allocated()
			time.Sleep(pause)
			busy = allocated()-before > trickle
		}
		debug.FreeOSMemory()
	}
}
