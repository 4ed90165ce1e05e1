package kubelet

import (
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
)

// judge says what a capture may be called, and why it is not whole.
func (c *capture) judge() (archive.State, string) {
	switch {
	case c.best.text != nil:
	case c.history == neverRan:
		return archive.NeverStarted, ""
	case c.progress == committed:
		// The stored log beats this.
		return archive.Unavailable, "the archive has lost its copy"
	case c.isSettled():
		return archive.Unavailable, c.fault
	default:
		return archive.Partial, withDetail("it has not been read yet", c.fault)
	}
	if loss := c.knownLoss(); loss != "" {
		return archive.Partial, loss
	}
	if c.best.text.IsCut() {
		return archive.Cut, c.doubt()
	}
	if doubt := c.doubt(); doubt != "" {
		return archive.Unverified, doubt
	}
	return archive.Saved, ""
}

func (c *capture) knownLoss() string {
	live := !c.best.liveUntil.IsZero()
	switch {
	case c.best.end == endShort:
		return withDetail("its end is missing", c.best.fault)
	case c.rotation == torn:
		return "lines are missing from its middle, where a read broke off and the node rotated the log"
	case c.best.text.Squeezed():
		return "its middle is missing, since the archiver's scratch space was full"
	case live && c.finishedAt.time().After(c.best.liveUntil.Add(podstate.ClockSlack)):
		return "its end is missing: the read ended before the container did"
	}
	return ""
}

func (c *capture) doubt() string {
	text := c.best.text
	startDoubt := podstate.StartDoubt(text.FirstAt(), c.startedAt.time())
	switch {
	case text.Size() == 0:
		return podstate.NoLineDoubt
	case startDoubt != "":
		return startDoubt
	case c.rotation != noneSeen:
		return "the node rotated it between two reads, so lines may be missing from its middle"
	case !c.best.liveUntil.IsZero():
		// A follow that breaks, or skips lines at a rotation, ends as cleanly as one that got all.
		return "it was read while its container stopped, and was gone before its end could be checked"
	case c.best.end != endConfirmed:
		return "its end could not be checked"
	}
	return ""
}

func withDetail(what, detail string) string {
	if detail == "" {
		return what
	}
	return what + ": " + detail
}
