package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"podlapse.io/podlapse/reaper/agent/cri"
	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// serviceLimits keep a pod that runs for months from taking the spool.
var serviceLimits = spool.Limits{Text: 16 << 20, Head: 1 << 20}

// checkpoint is all that an attempt needs to go on after a restart of the agent.
type checkpoint struct {
	Container string `json:"container"`
	// Number counts from 1. Restart names the attempt's files, and is mostly one less.
	Number  int32 `json:"number"`
	Restart int32 `json:"restart"`
	// Closed says that all has been copied. EndUnseen says that nothing had shown the container's end by then.
	Closed    bool `json:"closed,omitempty"`
	EndUnseen bool `json:"endUnseen,omitempty"`
	// Removed says that its files had gone by then, so that their names may be another attempt's.
	Removed bool `json:"removed,omitempty"`
	// WitnessedAt is when its first record was seen, by an agent that had been waiting for that.
	WitnessedAt time.Time  `json:"witnessedAt,omitzero"`
	Joiner      cri.Joiner `json:"joiner"`
	// These two are brought up to date when the checkpoint is saved.
	Cursor logfiles.Cursor `json:"cursor"`
	Index  spool.Index     `json:"index"`
}

// attempt is one start of a container, on its way from the node's files to the spool.
type attempt struct {
	checkpoint
	// prefix starts the names of its files in the spool.
	prefix       string
	chain        *logfiles.Chain
	text         *spool.Log
	hasSuccessor bool
	scanned      bool
	// awaited says that the agent has seen the log before its first record, and has yet to see that.
	awaited bool
	// skip is how much of the text is still to be left out.
	skip int64
	// unread is what the latest scan found, and unreadSince is zero while that is nothing.
	unread      int64
	unreadSince time.Time
	// foundAt is when this process learned of the attempt, and read how many bytes of records it has copied since.
	foundAt time.Time
	read    int64
	// copiedUpTo is that of the latest scan of which all has been copied.
	copiedUpTo, scannedAt time.Time
	// changedAt is when a scan last found that the files had grown or gone.
	changedAt time.Time
	// pausedUntil keeps a turn from being tried again at once.
	pausedUntil time.Time
	// unsaved says that the checkpoint has changed. heldOnDisk says that only the saved one has Joiner.Held.
	unsaved, heldOnDisk bool
}

func (p *pod) limits() spool.Limits {
	most := p.agent.config.MaxLogBytes
	if p.seen.IsService && serviceLimits.Text < most {
		return serviceLimits
	}
	return spool.Halves(most)
}

func (p *pod) newAttempt(saved checkpoint) *attempt {
	a := &attempt{
		checkpoint: saved,
		foundAt:    time.Now(),
		prefix:     filepath.Join(p.spoolDir(), fmt.Sprint(saved.Container, ".", saved.Number)),
		chain:      p.agent.folder.Chain(p.logDir().Container(saved.Container), saved.Restart, saved.Cursor),
	}
	a.text = p.agent.spool.Open(p.Namespace, a.prefix, p.limits(), saved.Index)
	a.Index = spool.Index{}
	return a
}

func (a *attempt) close() {
	a.Removed = !a.chain.OnDisk()
	a.chain.Close()
	a.Closed = true
}

// scan has look bring the chain up to date, and notes what that has found.
func (a *attempt) scan(look func(*logfiles.Chain) error) error {
	now := time.Now()
	wasOnDisk := a.chain.OnDisk()
	if err := look(a.chain); err != nil {
		return err
	}
	unread := a.chain.Unread()
	if !a.scanned || unread > a.unread || wasOnDisk != a.chain.OnDisk() {
		a.changedAt = now
	}
	a.scanned = true
	a.scannedAt = now
	a.unread = unread
	if unread > 0 && a.unreadSince.IsZero() {
		a.unreadSince = now
	}
	a.witness(now)
	return nil
}

func (a *attempt) witness(now time.Time) {
	isEmpty := a.unread == 0 && len(a.chain.Head) == 0
	if a.awaited && !isEmpty && a.WitnessedAt.IsZero() {
		a.WitnessedAt = now
	}
	a.awaited = isEmpty
}

func (a *attempt) discard() {
	a.chain.Close()
	a.text.Remove()
	_ = os.Remove(a.checkpointPath()) // It goes with its pod's folder otherwise.
}
