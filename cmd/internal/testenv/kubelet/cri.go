package kubelet

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// recordSize is where CRI-O splits a line.
const recordSize = 8 << 10

// record is one line of a container runtime's log file. One with no newline is a piece of a line.
type record struct {
	at     time.Time
	text   string
	served bool
}

// Attempt is the log files of one run of a container. It serves them as a kubelet does.
type Attempt struct {
	mu sync.Mutex
	// files holds the rotated ones, and last the one that is written.
	files           [][]*record
	ahead           time.Duration
	exited, removed bool
	// changed is closed at the next write, rotation or exit.
	changed chan struct{}
	// onDisk is nil on a node that only serves pods/log.
	onDisk *LogFiles
}

func (a *Attempt) change(apply func()) *Attempt {
	a.mu.Lock()
	defer a.mu.Unlock()
	apply()
	close(a.changed)
	a.changed = make(chan struct{})
	return a
}

// Print makes one write for each text. As on CRI-O, a write that ends within a line leaves a piece with a time of its own.
func (a *Attempt) Print(writes ...string) *Attempt {
	return a.change(func() {
		newest := &a.files[len(a.files)-1]
		defer a.writeFrom(len(*newest))
		for _, write := range writes {
			for line := range strings.Lines(write) {
				for len(line) > 0 {
					n := min(len(line), recordSize)
					a.ahead += time.Nanosecond
					*newest = append(*newest, &record{at: time.Now().Add(a.ahead), text: line[:n]})
					line = line[n:]
				}
			}
		}
	})
}

func (a *Attempt) writeFrom(first int) {
	if a.onDisk == nil {
		return
	}
	var records []byte
	for _, r := range a.files[len(a.files)-1][first:] {
		records = AppendRecord(records, r.at, r.text)
	}
	_, err := a.onDisk.Write(records)
	must(err)
}

// Pass dates the lines that follow later by d.
func (a *Attempt) Pass(d time.Duration) *Attempt { return a.change(func() { a.ahead += d }) }

// Rotate starts a new file. A read that begins afterwards gets only that.
func (a *Attempt) Rotate() *Attempt { return a.startFile((*LogFiles).Rotate) }

// Replace is Rotate as CRI-O's log_size_max does it, which keeps no old file.
func (a *Attempt) Replace() *Attempt { return a.startFile((*LogFiles).Replace) }

// Truncate empties the file in place, as logrotate's copytruncate does. The runtime goes on appending.
func (a *Attempt) Truncate() *Attempt {
	return a.startFile(func(f *LogFiles) error { return f.Truncate(0) })
}

func (a *Attempt) startFile(onDisk func(*LogFiles) error) *Attempt {
	return a.change(func() {
		a.files = append(a.files, nil)
		if a.onDisk != nil {
			must(onDisk(a.onDisk))
		}
	})
}

// EndLine ends an unfinished line as conmon does at a container's exit: with a bare F, which no space follows.
func (a *Attempt) EndLine() *Attempt {
	return a.change(func() {
		end := &record{at: time.Now().Add(a.ahead), text: "\n"}
		a.files[len(a.files)-1] = append(a.files[len(a.files)-1], end)
		if a.onDisk != nil {
			_, err := a.onDisk.WriteString(end.at.UTC().Format(time.RFC3339Nano) + " stdout F\n")
			must(err)
		}
	})
}

// Exit ends the reads that follow it.
func (a *Attempt) Exit() *Attempt { return a.change(func() { a.exited = true }) }

// Remove is Exit, and then takes the files away. A read that has begun goes on.
func (a *Attempt) Remove() *Attempt {
	return a.change(func() {
		if a.onDisk != nil && !a.removed {
			must(a.onDisk.Remove())
		}
		a.exited = true
		a.removed = true
	})
}

// Written is what "kubectl logs --timestamps" would print if no file were ever rotated.
func (a *Attempt) Written() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var text strings.Builder
	lines := lineWriter{to: &text}
	for _, file := range a.files {
		for _, r := range file {
			lines.write(r)
		}
	}
	return text.String()
}

// Served returns the text of each record that a read of the whole log has been sent.
func (a *Attempt) Served() (texts []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, file := range a.files {
		for _, r := range file {
			if r.served {
				texts = append(texts, r.text)
			}
		}
	}
	return texts
}

// lineWriter joins the pieces of a line, which has the time of its first.
type lineWriter struct {
	to      io.Writer
	midLine bool
}

func (w *lineWriter) write(r *record) {
	if !w.midLine {
		fmt.Fprint(w.to, r.at.UTC().Format(timeLayout))
	}
	fmt.Fprint(w.to, r.text)
	w.midLine = !strings.HasSuffix(r.text, "\n")
}

// position is where a read stands.
type position struct{ file, record int }

func (a *Attempt) open(tail int) (at position, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	at.file = len(a.files) - 1
	if tail > 0 {
		at.record = max(len(a.files[at.file])-tail, 0)
	}
	return at, !a.removed
}

// next returns the record at a position. At the end of the file it returns what a following read waits on,
// or nil if that is over. Like a kubelet's, such a read looks for the exit first, and then opens the newest file.
func (a *Attempt) next(at *position, request LogRequest) (*record, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at.record == len(a.files[at.file]) && request.Follow && !a.exited && at.file < len(a.files)-1 {
		*at = position{file: len(a.files) - 1}
	}
	if at.record < len(a.files[at.file]) {
		r := a.files[at.file][at.record]
		r.served = r.served || !request.Tail
		at.record++
		return r, nil
	}
	if !request.Follow || a.exited {
		return nil, nil
	}
	return nil, a.changed
}

func (a *Attempt) serve(w http.ResponseWriter, request LogRequest, faults Faults) {
	at, ok := a.open(request.TailLines)
	if !ok || faults.RuntimeDown {
		fmt.Fprint(w, "unable to retrieve container logs for containerd://1")
		return
	}
	request.Follow = request.Follow && !faults.IgnoresFollow
	lines := lineWriter{to: w}
	for sent := 0; request.Tail || faults.StopsAfter == 0 || sent < faults.StopsAfter; {
		r, changed := a.next(&at, request)
		if r != nil {
			lines.write(r)
			sent++
			faults.pause(w, request)
			continue
		}
		if changed == nil {
			return
		}
		if faults.NoInotify {
			fmt.Fprint(w, "failed to create fsnotify watcher: too many open files")
			return
		}
		_ = http.NewResponseController(w).Flush() // The next read of the channels notices a client that has left.
		select {
		case <-changed:
		case <-request.Done:
			return
		}
	}
}

// Faults are the ways in which a node misleads about an Attempt.
type Faults struct {
	// Down is a kubelet that is stopped.
	Down bool
	// RuntimeDown makes every log seem removed.
	RuntimeDown bool
	// NoInotify ends a following read with an error text, where it would have waited.
	NoInotify bool
	// IgnoresFollow ends a following read cleanly there, as a virtual kubelet may.
	IgnoresFollow bool
	// StopsAfter ends each read of a whole log cleanly after that many records, as a kubelet that stops does.
	StopsAfter int
	// PerRecord slows such a read down.
	PerRecord time.Duration
}

func (f Faults) pause(w http.ResponseWriter, request LogRequest) {
	if f.PerRecord > 0 && !request.Tail {
		_ = http.NewResponseController(w).Flush() // A client that has left does no harm.
		time.Sleep(f.PerRecord)
	}
}

// CheckOpenedBy fails unless a process holds the file that is being written.
func (a *Attempt) CheckOpenedBy(pid int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.onDisk.CheckOpenedBy(pid)
}
