package copycheck

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/stamp"
)

// These bound the size of the reaper's Lease. No delete of the reaper's rests on what is named there.
const (
	maxNamedObjects    = 200
	maxNamedNamespaces = 1000
)

// Progress says for the commands which deletes wait.
func (c *Checker[T]) Progress(now time.Time) stamp.Progress {
	if !c.isAnswering {
		return stamp.Progress{Until: c.answeredAt.UTC()}
	}
	p := stamp.Progress{Until: now.UTC(), Namespaces: map[string]time.Time{}, Objects: map[types.UID]time.Time{}}
	for ch, since := range c.unconfirmed {
		object := ch.item.Object()
		switch {
		case len(c.unconfirmed) <= maxNamedObjects:
			p.Objects[object.UID()] = since.UTC()
		case len(p.Namespaces) < maxNamedNamespaces:
			known, isNamed := p.Namespaces[object.Namespace()]
			if !isNamed || since.Before(known) {
				p.Namespaces[object.Namespace()] = since.UTC()
			}
		}
	}
	return p
}

// LongestWait is for how long a copy has been asked for in vain.
func (c *Checker[T]) LongestWait(now time.Time) (longest time.Duration) {
	for _, since := range c.unconfirmed {
		longest = max(longest, now.Sub(since))
	}
	return longest
}
