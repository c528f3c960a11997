package term

import (
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/s2"
)

// Compressing a chunk costs more than parsing it did. That is worth it for rows
// that stay, but not for a flood's, which are evicted unread. So once the history has been replaced
// floodFills times within floodWindow, chunks stay as they are until the flood ends.
const (
	floodFills  = 2
	floodWindow = time.Second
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

// compressNewest compresses the chunk that just closed with that many rows, except in a flood.
func (h *history) compressNewest(rows int) {
	if len(h.closed) == 0 {
		return
	}
	if h.recent == 0 {
		time.AfterFunc(floodWindow, h.endWindow)
	}
	if h.recent += rows; h.recent <= floodFills*h.limit {
		h.compress(&h.closed[len(h.closed)-1])
	}
}

// floodGarbage counts the bytes that ended floods have let go of, in all terminals.
var floodGarbage atomic.Int64

func (h *history) endWindow() {
	if floodGarbage.Add(int64(h.settle())) >= maxFloodGarbage {
		floodGarbage.Store(0)
		debug.FreeOSMemory() // an idle process would keep them for minutes
	}
}

// settle ends a flood window. If a flood ended with it, it returns how many bytes that left behind.
func (h *history) settle() (garbage int) {
	h.lock.Lock()
	defer h.lock.Unlock()
	if threshold := floodFills*h.limit + 1; h.recent > threshold+h.limit {
		h.recent = threshold // the next window starts as a flood
		time.AfterFunc(floodWindow, h.endWindow)
		return 0
	}
	for i := range h.closed {
		if c := &h.closed[i]; !c.compressed {
			h.compress(c)
			garbage += c.size
		}
	}
	h.recent, h.spares = 0, nil
	return garbage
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
