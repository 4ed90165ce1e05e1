package interim

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// ErrOutOfStep means that an update does not follow on what is held. The agent then starts a new series.
var ErrOutOfStep = errors.New("the archiver does not have what this follows on")

// Copy is what one series of updates has brought of a pod.
type Copy struct {
	series string
	// agent is the UID of the pod that sends it.
	agent string
	logs  []*log
	// open returns an empty text.
	open func() *spool.Log
}

// log is one attempt, as its agent has last described it.
type log struct {
	archive.Log
	text *spool.Log
	// pending is nil if no lines are. The text has them itself once it has grown to outgrownAt.
	pending    *spool.Log
	outgrownAt int64
}

func (l *log) is(other archive.Log) bool {
	return l.Container == other.Container && l.Attempt == other.Attempt
}

// add leaves a copy that a repeat of the update can go on with, also if it fails.
func (c *Copy) add(u *delivery.Update, pieces io.Reader) error {
	var listed []*log
	for _, addition := range u.Logs {
		l, err := c.addTo(addition, pieces)
		if err != nil {
			return err
		}
		listed = append(listed, l)
	}
	for _, l := range c.logs {
		if !slices.Contains(listed, l) {
			l.remove()
		}
	}
	c.logs = listed
	return nil
}

func (c *Copy) addTo(addition delivery.Addition, pieces io.Reader) (*log, error) {
	i := slices.IndexFunc(c.logs, func(l *log) bool { return l.is(addition.Log) })
	if i >= 0 {
		return c.logs[i], c.logs[i].add(addition, pieces, c.open)
	}
	l := &log{text: c.open()}
	if err := l.add(addition, pieces, c.open); err != nil {
		l.remove()
		return nil, err
	}
	c.logs = append(c.logs, l)
	return l, nil
}

func (l *log) add(addition delivery.Addition, pieces io.Reader, open func() *spool.Log) error {
	for _, piece := range addition.Pieces {
		if err := appendPiece(l.text, piece, pieces); err != nil {
			return err
		}
		if l.text.Written() >= l.outgrownAt {
			l.removePending()
		}
	}
	if written := l.text.Written(); written != addition.Size {
		return fmt.Errorf("%w: it has %d bytes of a log, and not %d", ErrOutOfStep, written, addition.Size)
	}
	var pending *spool.Log
	if addition.Pending.Packed > 0 {
		pending = open()
		if err := appendPiece(pending, addition.Pending, pieces); err != nil {
			pending.Remove()
			return err
		}
	}
	// Only an addition that has arrived whole changes what the log says of itself.
	l.Log = addition.Log
	l.removePending()
	l.pending = pending
	l.outgrownAt = addition.Size + addition.Pending.Text
	return nil
}

// appendPiece passes over one that the text has, as after an answer that was lost. It does not unpack, which a commit does.
func appendPiece(text *spool.Log, piece delivery.Piece, from io.Reader) error {
	members := make([]byte, piece.Packed)
	if _, err := io.ReadFull(from, members); err != nil {
		return err
	}
	switch written := text.Written(); {
	case piece.At+piece.Text <= written:
		return nil
	case piece.At < written:
		return fmt.Errorf("%w: a piece starts within what it has", ErrOutOfStep)
	case piece.At > written:
		text.Skip(piece.At - written)
	}
	return text.Append(members, piece.Text, piece.EndsLine)
}

func (l *log) removePending() {
	if l.pending != nil {
		l.pending.Remove()
		l.pending = nil
	}
}

func (l *log) remove() {
	l.text.Remove()
	l.removePending()
}

func (c *Copy) remove() {
	for _, l := range c.logs {
		l.remove()
	}
	c.logs = nil
}

func (c *Copy) written() (text int64) {
	for _, l := range c.logs {
		text += l.text.Written()
	}
	return text
}

// Log is one attempt of a Copy. The Log in it is as its agent described it, but for Size and Omitted, which are the Content's.
type Log struct {
	delivery.Log
	Content spool.Content
}

// Logs returns what the copy has now. Reading a Content fails with spool.ErrChanged if it is cut meanwhile.
func (c *Copy) Logs() (logs []Log) {
	for _, l := range c.logs {
		content := l.text.Content()
		if l.pending != nil {
			content = content.Then(l.pending.Content())
		}
		described := delivery.Log{Log: l.Log, Packed: content.Packed}
		described.Size = content.Text
		described.Omitted = content.Omitted
		described.ResumesAt, _ = logtext.CutTime(content.AfterGap())
		logs = append(logs, Log{Log: described, Content: content})
	}
	return logs
}

// DropDamaged takes out the pieces that cannot be unpacked.
func (c *Copy) DropDamaged() {
	for _, l := range c.logs {
		l.text.DropDamaged()
		if l.pending != nil {
			l.pending.DropDamaged()
		}
	}
}

// isOutdoneBy reports whether a record has all the text that the copy has.
func (c *Copy) isOutdoneBy(record *archive.Record) bool {
	for _, l := range c.logs {
		stored, _ := record.Attempt(l.Container, l.Attempt)
		isWhole := stored.State == archive.Saved || stored.State == archive.Cut
		if !isWhole || stored.Size+stored.Omitted < l.text.Written() {
			return false
		}
	}
	return true
}
