package kubelet

import (
	"slices"
	"time"

	"podlapse.io/podlapse/reaper/archiver/scratch"
)

// endCheck is what is known of where a read ended, from the worst to the best.
type endCheck uint8

const (
	// endShort means that the log goes on, or that the read failed.
	endShort endCheck = iota
	// endUnchecked is a clean end, which a kubelet that stops gives too.
	endUnchecked
	// endConfirmed means that the log had no more when the read ended.
	endConfirmed
)

// refusal is what a read that failed says of later ones.
type refusal uint8

const (
	// mayPass is also the value of a read that did not fail.
	mayPass refusal = iota
	// saidRemoved is final only if the container runtime was up, since the kubelet says the same when it is down.
	saidRemoved
	// saidNoSuchAttempt is the kubelet's 400.
	saidNoSuchAttempt
	// outOfReach means that the pod or its Node has been deleted.
	outOfReach
)

// reading is the result of one read of a log.
type reading struct {
	// text is nil if nothing was served.
	text *scratch.Text
	end  endCheck
	// liveUntil is when the read ended, if its container was running when it began.
	liveUntil time.Time
	refusal   refusal
	// fault says what went wrong, and errorLine is the line that was taken for an error text.
	fault     string
	errorLine scratch.Line
	// errorBytes is how much of the text's end may be an error text.
	errorBytes int64
}

// size is how much of the log the read has surely brought.
func (r reading) size() int64 {
	if r.end == endConfirmed {
		return r.text.Size()
	}
	return r.text.Size() - r.errorBytes
}

// rotation is what the reads have shown of the kubelet's log rotation, from the best to the worst.
type rotation uint8

const (
	noneSeen rotation = iota
	// bridged means that reads of two files were joined.
	bridged
	// torn means that the first of those was short, and the rest of its file was never served.
	torn
)

// capture is all that has been read of one attempt. No read makes it worse.
type capture struct {
	source
	// best holds the text, and how its end was checked.
	best     reading
	rotation rotation
	// refusal and fault are those of the latest read.
	refusal  refusal
	fault    string
	progress progress
}

// progress is how far a capture has come.
type progress uint8

const (
	unsettled progress = iota
	// settled means that no further read can do better.
	settled
	// committed means that its text is in the bucket, and no longer in the scratch space.
	committed
)

func (c *capture) isSettled() bool { return c.progress != unsettled }

func (c *capture) settle() { c.progress = max(c.progress, settled) }

// update takes what the pod's latest status says.
func (c *capture) update(sources []source) {
	i := slices.IndexFunc(sources, func(s source) bool { return s.container == c.container && s.id == c.id })
	if i < 0 {
		c.running = false
		c.giveUp("its node no longer has the container")
		return
	}
	// A container that never ran is reported as lost when its pod is deleted.
	if c.history != neverRan {
		latest := sources[i]
		if c.id != 0 {
			// The first count is the surest, since a kubelet adds one when it loses sight of a container.
			latest.restart = c.restart
		}
		c.source = latest
	}
	if c.history == neverRan {
		c.settle()
	}
}

func (c *capture) giveUp(cause string) {
	if !c.isSettled() {
		c.settle()
		c.fault = cause
	}
}

// absorb takes a reading, whose text is then the capture's to close.
func (c *capture) absorb(r reading) error {
	c.refusal = r.refusal
	c.fault = r.fault
	complete := r.text != nil && r.end == endConfirmed && r.liveUntil.IsZero() && !r.text.Squeezed()
	if err := c.merge(r); err != nil {
		return err
	}
	switch {
	case complete, r.refusal == outOfReach:
		c.settle()
	case r.refusal == saidNoSuchAttempt && !c.running:
		c.settle()
		if c.history == unreported {
			c.history = neverRan
		}
	}
	return nil
}

func (c *capture) merge(r reading) error {
	switch {
	case r.text == nil:
		return nil
	case r.text.Size() == 0 && r.end != endConfirmed:
		r.text.Close()
		return nil
	case c.best.text == nil:
		c.best = r
		return nil
	case c.best.text.Size() == 0, startAlike(r.text, c.best.text):
		c.keepBetter(r)
		return nil
	}
	// The kubelet has rotated the log between the two reads.
	earlier, later := c.best, r
	if later.text.Size() > 0 && later.text.FirstAt().Before(earlier.text.FirstAt()) {
		earlier, later = later, earlier
	}
	defer later.text.Close()
	overlapped, err := earlier.text.Join(later.text)
	c.rotation = max(c.rotation, bridged)
	if !overlapped && earlier.end == endShort {
		c.rotation = torn
	}
	c.best = reading{text: earlier.text, end: later.end, liveUntil: later.liveUntil, fault: later.fault, errorBytes: later.errorBytes}
	if err != nil {
		c.best.end = endShort
	}
	return err
}

func startAlike(a, b *scratch.Text) bool { return a.Size() > 0 && a.FirstAt().Equal(b.FirstAt()) }

// keepBetter chooses between two reads that start at the same line.
func (c *capture) keepBetter(r reading) {
	old := c.best
	if isBetter(r, old) {
		c.best = r
		old.text.Close()
	} else {
		r.text.Close()
	}
}

func isBetter(r, old reading) bool {
	switch {
	case onlyAddsError(r, old):
		return false
	case r.size() > old.size():
		return true
	case r.text.Squeezed() && !old.text.Squeezed():
		return false
	case r.size() == old.size():
		return r.end >= old.end
	}
	return onlyAddsError(old, r)
}

// onlyAddsError is true of a read that failed in the middle of a line, and is longer than a whole one by the kubelet's error text.
func onlyAddsError(failed, whole reading) bool {
	extra := failed.text.Size() - whole.text.Size()
	return failed.end == endShort && whole.end == endConfirmed && whole.liveUntil.IsZero() && extra > 0 && extra < maxErrorText
}

// release frees the scratch space. A capture that is not settled starts afresh.
func (c *capture) release() {
	if c.best.text != nil {
		c.best.text.Close()
	}
	c.best = reading{}
	c.rotation = noneSeen
}
