package importer

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// entry is a pod or a run that a survey has found.
type entry struct {
	// Key is that of a folder of format 1, or of a copy of format 2.
	Key string
	// At orders the entries.
	At   time.Time
	Size int64
	// SavedAt is zero unless a source of format 2 has started the retention again.
	SavedAt time.Time
	// Counts is false for one that is no pod or run, or that an earlier pass has counted.
	Counts bool
}

func newestFirst(a, b entry) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.Key, b.Key)) }

// maxHeld is how many entries a queue sorts in memory.
const maxHeld = 20_000

// queue sorts any number of entries, by merging sorted parts that it keeps in the scratch space. No add may follow a take.
type queue struct {
	buffer  *scratch.Buffer
	maxHeld int
	held    []entry
	parts   []*part
	// newest is the time of the newest entry.
	newest   time.Time
	isTaking bool
	// err is the first failure.
	err error
}

// part is some entries in their order. next is the first that has not been taken.
type part struct {
	start, size int64
	decoder     *gob.Decoder
	next        entry
}

func (q *queue) close() { q.buffer.Close() }

func (q *queue) add(e entry) {
	if e.At.After(q.newest) {
		q.newest = e.At
	}
	q.held = append(q.held, e)
	if len(q.held) >= q.maxHeld {
		q.err = cmp.Or(q.err, q.spill())
	}
}

func (q *queue) spill() error {
	held := q.held
	q.held = nil
	if len(held) == 0 {
		return nil
	}
	slices.SortFunc(held, newestFirst)
	start := q.buffer.Content().Size()
	buffered := bufio.NewWriter(q.buffer)
	packer, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // The level is a valid one.
	encoder := gob.NewEncoder(packer)
	for _, e := range held {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	err := errors.Join(packer.Close(), buffered.Flush())
	q.parts = append(q.parts, &part{start: start, size: q.buffer.Content().Size() - start})
	return err
}

// take returns the newest that is left. ok is false after the last, and after a failure.
func (q *queue) take() (_ entry, ok bool) {
	if !q.isTaking {
		q.isTaking = true
		q.err = cmp.Or(q.err, q.spill())
		q.err = cmp.Or(q.err, q.openParts())
	}
	if q.err != nil || len(q.parts) == 0 {
		return entry{}, false
	}
	first := slices.MinFunc(q.parts, func(a, b *part) int { return newestFirst(a.next, b.next) })
	taken := first.next
	err := first.advance()
	if errors.Is(err, io.EOF) {
		q.parts = slices.DeleteFunc(q.parts, func(p *part) bool { return p == first })
		return taken, true
	}
	q.err = err
	return taken, true
}

func (q *queue) openParts() error {
	for _, p := range q.parts {
		text, err := gzip.NewReader(io.NewSectionReader(q.buffer, p.start, p.size))
		if err != nil {
			return err
		}
		p.decoder = gob.NewDecoder(text)
		if err := p.advance(); err != nil {
			return err
		}
	}
	return nil
}

func (p *part) advance() error {
	// The decoder leaves a field as it is where the entry has a zero.
	p.next = entry{}
	return p.decoder.Decode(&p.next)
}
