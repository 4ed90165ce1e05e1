package agent

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// mender copies from the node again what the spool has lost of a log. Its copies last for one delivery, and are
// outside the spool's limit, so that they are not cut and cut no other. So it serves one pod at a time.
type mender struct {
	dir   string
	spool *spool.Spool
	turn  chan struct{}
	// copies belong to the pod whose turn it is.
	copies []*attempt
}

func newMender(spoolDir string) *mender {
	return &mender{dir: filepath.Join(spoolDir, "mended"), spool: spool.New(math.MaxInt64), turn: make(chan struct{}, 1)}
}

// begin must be followed by end, unless it fails.
func (m *mender) begin(ctx context.Context) error {
	select {
	case m.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *mender) end() {
	for _, again := range m.copies {
		again.chain.Close()
		again.text.Remove()
	}
	m.copies = nil
	_ = os.RemoveAll(m.dir) // The next agent removes it otherwise.
	<-m.turn
}

// mendable returns the indexes of the attempts that the spool has lost some of, and of which the node may have files.
func (p *pod) mendable(contents []spool.Content) (lacking []int) {
	for i, content := range contents {
		if hasLoss(content) && p.mayHaveFiles(p.attempts[i]) {
			lacking = append(lacking, i)
		}
	}
	return lacking
}

func hasLoss(content spool.Content) bool { return content.Squeezed || content.Damaged }

func (p *pod) mayHaveFiles(a *attempt) bool {
	if a.Removed {
		return false
	}
	hasPod, podErr := p.agent.folder.Has(p.logDir())
	hasContainer, containerErr := p.agent.folder.Has(p.logDir().Container(a.Container))
	// The copying meets a fault again.
	return hasPod && hasContainer || errors.Join(podErr, containerErr) != nil
}

// mendEach replaces the contents at those indexes.
func (m *mender) mendEach(p *pod, lacking []int, contents []spool.Content) (err error) {
	for _, i := range lacking {
		contents[i], err = m.mend(p, p.attempts[i])
		if err != nil {
			return err
		}
	}
	return nil
}

// mend returns the best that the spool and the node have of an attempt between them.
func (m *mender) mend(p *pod, a *attempt) (spool.Content, error) {
	held := a.text.Content()
	onNode, err := m.copy(p, a, 0)
	switch {
	case err != nil:
		return held, err
	case onNode.Written() <= held.TailText():
		return held, nil
	case onNode.Written() >= held.Written():
		return onNode, nil
	}
	// The node has rotated the start away. Both copies end at the same byte, which tells where they overlap.
	overlap := held.HeadText() + onNode.Written() - held.Written()
	if overlap <= 0 {
		return held.WithEnd(onNode), nil
	}
	rest, err := m.copy(p, a, overlap)
	if err != nil || rest.Written() != onNode.Written()-overlap {
		return held, errors.Join(errors.New("the node's files changed while they were copied again"), err)
	}
	return held.WithEnd(rest), nil
}

// copy leaves out the first skip bytes of the text. It returns nothing unless the node has the attempt's end, with no gap.
func (m *mender) copy(p *pod, a *attempt, skip int64) (spool.Content, error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return spool.Content{}, err
	}
	again := &attempt{
		chain: p.agent.folder.Chain(p.logDir().Container(a.Container), a.Restart, logfiles.Cursor{}),
		text:  m.spool.Open(p.Namespace, filepath.Join(m.dir, fmt.Sprint(len(m.copies))), p.limits(), spool.Index{}),
		skip:  skip,
	}
	m.copies = append(m.copies, again)
	err := again.chain.Scan()
	for err == nil && !again.Closed {
		c := p.awaitCopier()
		_, err = c.turn(again, closing)
		p.agent.copiers <- c
	}
	if err != nil || again.chain.Loss != "" || !again.chain.StandsAt(a.chain.Cursor) {
		return spool.Content{}, err
	}
	return again.text.Content(), nil
}
