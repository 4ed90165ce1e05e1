package importer

import (
	"sync"

	"podlapse.io/podlapse/reaper/archive/api"
)

// progress is what a job says of itself. A pass that repeats a whole one counts only what is new.
type progress struct {
	mu      sync.Mutex
	status  api.Import
	isShown bool
	// hasFinished says that a pass has got to its end.
	hasFinished bool
	// settled is the part of status.Imported that the next pass will not count again.
	settled int
	// damaged and firstDamaged are those of the present pass.
	damaged      int
	firstDamaged string
}

func (p *progress) get() (_ api.Import, isShown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status, p.isShown
}

func (p *progress) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *progress) begin() {
	p.change(func() {
		p.isShown = true
		p.status.Counting = !p.hasFinished
		p.status.Remaining = 0
		p.status.Imported = p.settled
		p.damaged = 0
		p.firstDamaged = ""
	})
}

func (p *progress) addRemaining(n int) { p.change(func() { p.status.Remaining += n }) }

func (p *progress) endCounting() { p.change(func() { p.status.Counting = false }) }

func (p *progress) addImported() { p.change(func() { p.status.Imported++ }) }

func (p *progress) addMoved() { p.change(func() { p.settled++ }) }

func (p *progress) addDamaged(key string) {
	p.change(func() {
		p.damaged++
		if p.firstDamaged == "" {
			p.firstDamaged = key
		}
		if p.damaged > p.status.Damaged {
			p.status.Damaged = p.damaged
			p.status.FirstDamaged = p.firstDamaged
		}
	})
}

func (p *progress) setFault(text string) { p.change(func() { p.status.Fault = text }) }

func (p *progress) finish() {
	p.change(func() {
		p.hasFinished = true
		p.settled = p.status.Imported
		p.status = api.Import{
			Source: p.status.Source, IsOwnPlace: p.status.IsOwnPlace, Imported: p.settled, Damaged: p.damaged, FirstDamaged: p.firstDamaged,
		}
		p.damaged = 0
		p.firstDamaged = ""
	})
}
