// Package scratch holds logs between their read and their upload, on a scratch volume, so that
// a slow node never waits for the bucket, or the bucket for a node.
package scratch

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
)

const (
	// Most logs are small and stored within a moment, and those need no file.
	memoryForOne = 64 << 10
	memoryForAll = 8 << 20
)

// Space is the scratch space. Its files have no names, so a crash leaves none behind.
type Space struct {
	dir          string
	size, memory *Budget
	// diskFull says that a write has found the disk full, within the space's size.
	diskFull atomic.Bool
}

// New fails unless it can write to dir.
func New(dir string, size int64) (*Space, error) {
	s := &Space{dir: dir, size: NewBudget(size), memory: NewBudget(memoryForAll)}
	probe, err := s.createFile()
	if err != nil {
		return nil, err
	}
	return s, probe.Close()
}

// HasRoomFor reports whether a namespace's next log could be held whole, if it is a small one.
func (s *Space) HasRoomFor(namespace string) bool { return s.size.Allows(namespace, leastKept) }

// Used returns the bytes that are held.
func (s *Space) Used() int64 { return s.size.Taken() }

// Dir is the folder that has the files.
func (s *Space) Dir() string { return cmp.Or(s.dir, os.TempDir()) }

// Spare returns how much may be held beside the logs on their way to the bucket, which come first. held is how much is.
// That is half of the space at most, and it is halved whenever the disk has turned out to be full.
func (s *Space) Spare(held int64) int64 {
	spare := min(s.size.limit/2, s.size.limit-s.Used())
	if s.diskFull.Swap(false) {
		return min(spare, held/2)
	}
	return spare
}

// NoteWrite takes the result of a write to Dir.
func (s *Space) NoteWrite(err error) {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		s.diskFull.Store(true)
	}
}

func (s *Space) createFile() (*os.File, error) {
	file, err := os.CreateTemp(s.dir, "podlapse-scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Buffer is bytes in the space. A write to it is never refused room, so it is for what is about to be uploaded.
type Buffer struct {
	space     *Space
	namespace string
	size      int64
	// paid is what it has taken of the scratch space's size.
	paid int64
	// onDisk keeps it out of memory, however small it is.
	onDisk bool
	memory []byte
	file   *os.File
}

// NewBuffer must be followed by Close.
func (s *Space) NewBuffer(namespace string) *Buffer { return &Buffer{space: s, namespace: namespace} }

func (b *Buffer) Write(data []byte) (int, error) {
	if err := b.writeAt(data, b.size); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Content returns a reader of all that has been written.
func (b *Buffer) Content() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// Reserve pays in advance for a size, if the namespace may have that much.
func (b *Buffer) Reserve(size int64) bool {
	if size <= b.paid {
		return true
	}
	if !b.space.size.TryTake(b.namespace, size-b.paid) {
		return false
	}
	b.paid = size
	return true
}

// writeAt takes an offset that is within the buffer, or at its end.
func (b *Buffer) writeAt(data []byte, offset int64) error {
	size := max(b.size, offset+int64(len(data)))
	if size > b.paid {
		b.space.size.Take(b.namespace, size-b.paid)
		b.paid = size
	}
	if b.file == nil && !b.onDisk && size <= memoryForOne && b.space.memory.TryTake(b.namespace, size-b.size) {
		overwritten := copy(b.memory[offset:], data)
		b.memory = append(b.memory, data[overwritten:]...)
		b.size = size
		return nil
	}
	err := b.moveToFile()
	if err == nil {
		_, err = b.file.WriteAt(data, offset)
	}
	if err != nil {
		b.space.NoteWrite(err)
		return err
	}
	b.size = size
	return nil
}

func (b *Buffer) moveToFile() error {
	if b.file != nil {
		return nil
	}
	file, err := b.space.createFile()
	if err != nil {
		return err
	}
	if _, err := file.Write(b.memory); err != nil {
		return errors.Join(err, file.Close())
	}
	b.file = file
	b.freeMemory()
	return nil
}

func (b *Buffer) freeMemory() {
	b.space.memory.Release(b.namespace, int64(len(b.memory)))
	b.memory = nil
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(into []byte, offset int64) (int, error) {
	if b.file != nil {
		return b.file.ReadAt(into, offset)
	}
	n := copy(into, b.memory[min(offset, int64(len(b.memory))):])
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}

// Close gives the room back. It may be called twice.
func (b *Buffer) Close() {
	if b.file != nil {
		_ = b.file.Close() // Its content is no longer wanted.
	}
	b.freeMemory()
	b.space.size.Release(b.namespace, b.paid)
	*b = Buffer{space: b.space, namespace: b.namespace}
}
