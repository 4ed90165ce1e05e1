package files

import (
	"bufio"
	"encoding/gob"
	"io"
	"iter"
	"os"
)

const spoolMemoryBytes = 8 << 20

// spool is a queue of fragments that overflows into a temporary file. A PodList
// with sorted keys says what its items are only after the last of them, and
// stdin cannot be read twice.
type spool struct {
	memory      []fragment
	memoryBytes int

	file    *os.File
	named   bool
	encoder *gob.Encoder
	inFile  int
}

func (s *spool) empty() bool { return len(s.memory) == 0 }

func (s *spool) add(f fragment) error {
	if s.memoryBytes < spoolMemoryBytes {
		const overhead = 128
		s.memory = append(s.memory, f)
		s.memoryBytes += len(f.JSON) + overhead
		return nil
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	s.inFile++
	return s.encoder.Encode(f)
}

func (s *spool) create() error {
	file, err := os.CreateTemp("", "podlapse-items-")
	if err != nil {
		return err
	}
	s.file, s.encoder = file, gob.NewEncoder(file)
	// Without a name, the file is gone even after a kill. Windows refuses this.
	s.named = os.Remove(file.Name()) != nil
	return nil
}

func (s *spool) all() iter.Seq2[fragment, error] {
	return func(yield func(fragment, error) bool) {
		for _, f := range s.memory {
			if !yield(f, nil) {
				return
			}
		}
		if s.file == nil {
			return
		}
		decoder := gob.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, 1<<62), readSize))
		for range s.inFile {
			var f fragment
			if err := decoder.Decode(&f); !yield(f, err) {
				return
			}
		}
	}
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
	if s.named {
		os.Remove(s.file.Name())
	}
}
