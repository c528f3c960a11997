package term

import (
	"encoding/binary"
	"slices"
	"sync"
)

const (
	// A chunk is closed at either limit. The size is a trade between the compression ratio and the
	// open chunk's memory; the row limit keeps a search for the last row short.
	chunkBytes = 32 << 10
	chunkRows  = 1024
	// rowBudget limits the history's size in bytes per row. A row of 300 columns with two true
	// colours in every cell fits; only rows full of links or marks are evicted early.
	rowBudget = 4 << 10
	// usualScreen is a number of rows that few screens pass.
	usualScreen = 100
)

// history keeps the rows that left the screen, each at the width it was written at.
//
// Rows and lines are numbered from the start of the output. A record is the row's size and wrap
// kind, its width, both as varints, and its packed data. Records fill the open chunk, which is then
// closed, and later compressed.
type history struct {
	limit int
	lock  *sync.Mutex // the Terminal's

	closed []chunk
	open   chunk
	lastAt int      // where the newest record starts in the open chunk, if that has any
	spares [][]byte // buffers for the next open chunks

	first, end int // the rows kept
	lines      int // how many lines have ended
	size       int // of the closed chunks before compression

	inWindow bool // a window's timer is running
	recent   int  // rows closed in it
}

type chunk struct {
	data        []byte
	row, line   int  // of its first record
	size        int  // before compression
	midLine     bool // its first record continues a line
	compressed  bool
	matchedSize int  // the size before Huffman coding, or 0 if it has none
	shared      bool // a reader may hold data, so it cannot be reused
}

const (
	wrapBits  = 2
	maxHeader = 2 * binary.MaxVarintLen32
)

func appendRecord(dst []byte, r packedRow) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(r.data))<<wrapBits|uint64(r.wrap))
	dst = binary.AppendUvarint(dst, uint64(r.width))
	return append(dst, r.data...)
}

func readRecord(data []byte) (r packedRow, rest []byte) {
	head, n := binary.Uvarint(data)
	width, m := binary.Uvarint(data[n:])
	data = data[n+m:]
	size := head >> wrapBits
	return packedRow{data[:size:size], int(width), wrapKind(head % (1 << wrapBits))}, data[size:]
}

func (h *history) push(r packedRow) {
	h.add(r)
	h.first = max(h.first, h.end-h.limit)
}

// add is push without eviction by count.
func (h *history) add(r packedRow) {
	if len(h.open.data)+maxHeader+len(r.data) > chunkBytes && len(h.open.data) > 0 || h.end-h.open.row == chunkRows {
		h.closeChunk()
	}
	h.lastAt = len(h.open.data)
	h.open.data = appendRecord(h.open.data, r)
	h.end++
	if r.wrap == hardBreak {
		h.lines++
	}
}

// midLine reports whether the newest row's line continues on the screen.
func (h *history) midLine() bool {
	if len(h.open.data) == 0 {
		return h.open.midLine
	}
	return h.open.data[h.lastAt]%(1<<wrapBits) != 0
}

// endLine makes the newest row the end of its line.
func (h *history) endLine() {
	if len(h.open.data) > 0 && h.midLine() {
		h.open.data[h.lastAt] &^= 1<<wrapBits - 1
		h.lines++
	}
}

func (h *history) closeChunk() {
	c := h.open
	c.size = len(c.data)
	h.open = chunk{row: h.end, line: h.lines, midLine: h.midLine()}
	h.closed = append(h.closed, c)
	h.size += c.size
	h.evict()
	h.noteClosed(h.end - c.row)
	h.open.data = h.buffer()
}

func (h *history) evict() {
	for len(h.closed) > 0 {
		next := h.open.row
		if len(h.closed) > 1 {
			next = h.closed[1].row
		}
		if next > h.first && h.size <= chunkBytes+h.limit*rowBudget {
			return
		}
		h.first = max(h.first, next)
		h.size -= h.closed[0].size
		h.recycle(&h.closed[0])
		h.closed = slices.Delete(h.closed, 0, 1)
	}
}

// pop takes the newest row back, for a screen that has grown.
func (h *history) pop() (r packedRow, ok bool) {
	if h.end == h.first {
		return packedRow{}, false
	}
	r, _ = readRecord(h.open.data[h.lastAt:])
	r.data = slices.Clone(r.data)
	h.open.data = h.open.data[:h.lastAt]
	h.end--
	if r.wrap == hardBreak {
		h.lines--
	}
	if last := len(h.closed) - 1; len(h.open.data) == 0 && last >= 0 {
		c := h.closed[last]
		h.open = chunk{data: slices.Clone(c.records()), row: c.row, line: c.line, midLine: c.midLine}
		h.closed, h.size = slices.Delete(h.closed, last, last+1), h.size-c.size
	}
	for rest := h.open.data; len(rest) > 0; _, rest = readRecord(rest) {
		h.lastAt = len(h.open.data) - len(rest)
	}
	return r, true
}

// excerpt is the end of a history, which can be read without the lock.
type excerpt struct {
	chunks      []chunk
	first, line int // the row and the line that it starts no earlier than
	end         int // the row after its last, with room for a screen to follow
}

// since returns the history from the start of a line on.
func (h *history) since(line int) excerpt {
	chunks := append(slices.Clone(h.closed), h.open)
	chunks[len(h.closed)].data = slices.Clone(h.open.data)
	start := 0
	for start < len(h.closed) && chunks[start+1].line < line {
		start++
	}
	for i := start; i < len(h.closed); i++ {
		h.closed[i].shared = true
	}
	return excerpt{chunks[start:], h.first, line, h.end + usualScreen}
}

// rows returns the excerpt's rows, and whether they start where it was asked to.
func (e excerpt) rows() (rows []packedRow, complete bool) {
	head := e.chunks[0]
	complete = head.line < e.line || head.line == e.line && !head.midLine
	rows = make([]packedRow, 0, e.end-head.row)
	number, line := head.row, head.line
	for _, c := range e.chunks {
		for data := c.records(); len(data) > 0; number++ {
			var r packedRow
			r, data = readRecord(data)
			if line >= e.line && number >= e.first {
				rows = append(rows, r)
			} else if line >= e.line {
				complete = false
			}
			if r.wrap == hardBreak {
				line++
			}
		}
	}
	return rows, complete
}
