package term

import (
	"runtime/debug"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/s2"
)

// Compressing a chunk costs more than parsing it did. That is worth it for rows that stay, but not
// for a flood's, which are evicted unread. So chunks are compressed at the end of a window, and not
// even then while the output is fast enough to replace the history within floodWindows of them.
const (
	window       = 250 * time.Millisecond
	floodWindows = 4
	// maxSpares covers the variation in how many chunks a full history needs.
	maxSpares = 4
	// maxFloodGarbage is a guess at the least memory that is worth a collection.
	maxFloodGarbage = 2 << 20
)

// compressor is scratch memory, shared by all terminals through a pool.
type compressor struct {
	matched          []byte
	huffman, decoder huff0.Scratch
}

var compressors = sync.Pool{New: func() any { return new(compressor) }}

// compress removes repeats with S2, then codes the result with Huffman if that helps. Together they
// come within a tenth of zstd's size for less time, and need none of its large tables.
func (h *history) compress(c *chunk) {
	scratch, _ := compressors.Get().(*compressor)
	defer compressors.Put(scratch)
	data := s2.Encode(scratch.matched[:cap(scratch.matched)], c.data)
	scratch.matched, scratch.huffman.Reuse = data, huff0.ReusePolicyNone
	if coded, _, err := huff0.Compress4X(data, &scratch.huffman); err == nil {
		data, c.matchedSize = coded, len(data)
	}
	h.recycle(c)
	c.data, c.compressed = slices.Clone(data), true
}

// records undoes compress, which cannot fail on what compress wrote.
func (c *chunk) records() []byte {
	data := c.data
	if c.matchedSize > 0 {
		scratch, _ := compressors.Get().(*compressor)
		defer compressors.Put(scratch)
		table, coded, _ := huff0.ReadTable(data, &scratch.decoder)
		scratch.matched = slices.Grow(scratch.matched[:0], c.matchedSize)
		data, _ = table.Decoder().Decompress4X(scratch.matched[:0:c.matchedSize], coded)
	}
	if c.compressed {
		data, _ = s2.Decode(nil, data)
	}
	return data
}

// noteClosed counts the rows of a chunk that has closed, and makes sure that a window is running.
func (h *history) noteClosed(rows int) {
	if h.recent += rows; !h.inWindow {
		h.inWindow = true
		time.AfterFunc(window, h.endWindow)
	}
}

func (h *history) endWindow() {
	garbage := 0
	for size := h.compressNext(); size > 0; size = h.compressNext() {
		garbage += size
	}
	// Steady output makes little at a time, and brings on collections by itself.
	if garbage > maxSpares*chunkBytes && floodGarbage.Add(int64(garbage)) >= maxFloodGarbage && !freeing.Swap(true) {
		time.Sleep(window) // for the other terminals whose floods ended with this one
		floodGarbage.Store(0)
		freeing.Store(false)
		debug.FreeOSMemory() // an idle process would keep it for minutes
	}
}

// What ended floods have let go of, in bytes and in all terminals, and whether that is about to be freed.
var (
	floodGarbage atomic.Int64
	freeing      atomic.Bool
)

// compressNext compresses one chunk, so that the lock is never held for long, and returns the size
// that it had. With none left, or in a flood, it ends the window and returns 0.
func (h *history) compressNext() (size int) {
	h.lock.Lock()
	defer h.lock.Unlock()
	if h.recent*floodWindows > h.limit {
		h.recent = 0
		time.AfterFunc(window, h.endWindow)
		return 0
	}
	// The chunks are compressed in order, so those that wait are the last.
	if i := sort.Search(len(h.closed), func(i int) bool { return !h.closed[i].compressed }); i < len(h.closed) {
		h.compress(&h.closed[i])
		return h.closed[i].size
	}
	h.recent, h.inWindow, h.spares = 0, false, nil
	return 0
}

func (h *history) recycle(c *chunk) {
	if !c.compressed && !c.shared && len(h.spares) < maxSpares {
		h.spares = append(h.spares, c.data)
	}
}

// buffer returns room for a chunk's records.
func (h *history) buffer() []byte {
	last := len(h.spares) - 1
	if last < 0 {
		return make([]byte, 0, chunkBytes)
	}
	spare := h.spares[last]
	h.spares = slices.Delete(h.spares, last, last+1)
	return spare[:0]
}
