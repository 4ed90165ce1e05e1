package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/stamp"
)

// The pod fails at hour 10, and is due at hour 12.
func TestWhenAPodWhoseCopyIsUnconfirmedGoes(t *testing.T) {
	marked := func(change func(*stamp.Stamp)) *builder {
		return pod(Failed).with(func(s *stamp.Stamp) {
			s.Archive = stamp.ArchiveFinished
			s.ArchiveTimeout = stamp.Never()
			change(s)
		}).where(func(p *corev1.Pod) { p.Annotations[stamp.ArchivedAnnotation] = string(p.UID) })
	}
	plain := func(*stamp.Stamp) {}
	timeout := func(s *stamp.Stamp) { s.ArchiveTimeout = hours(3) }
	maxDelay := func(s *stamp.Stamp) { s.MaxDelay = hours(4) }
	unasked := func(s *stamp.Stamp) {
		s.Archive = ""
		s.ArchiveTimeout = stamp.Duration{}
	}
	deleted := func(v Verdict) Verdict {
		v.Action = Delete
		return v
	}
	delayed := due(at(12), ReasonDelay, stamp.KeyFailedDelay)
	for name, c := range map[string]struct {
		pod  *builder
		hour float64
		want Verdict
	}{
		"its deadline shows until then": {marked(plain), 11, delayed},
		"it waits with no end":          {marked(plain), 1000, wait(ReasonCopyUnconfirmed, "")},
		"or for archive-timeout":        {marked(timeout), 14, due(at(15), ReasonCopyUnconfirmed, "")},
		"which deletes it":              {marked(timeout), 15, deleted(due(at(15), ReasonCopyUnconfirmed, stamp.KeyArchiveTimeout))},
		"or for max-delay":              {marked(maxDelay), 13, due(at(14), ReasonCopyUnconfirmed, "")},
		"which deletes it too":          {marked(maxDelay), 14, deleted(due(at(14), ReasonMaxDelay, stamp.KeyMaxDelay))},
		"a hold is the better reason":   {marked(plain).held("true"), 20, keep(ReasonHeld, "")},
		"a mark that no stamp asks for": {marked(unasked), 12, deleted(delayed)},
	} {
		assert.Equal(t, c.want, Decide(c.pod.observe(), Facts{CopyUnconfirmed: true, CopyWantedAt: at(11)}, at(c.hour)), name)
	}
	assert.Equal(t, deleted(delayed), Decide(marked(plain).observe(), Facts{}, at(12)))

	patient := marked(timeout).observe()
	assert.Equal(t, due(at(43), ReasonCopyUnconfirmed, ""), Decide(patient, Facts{CopyUnconfirmed: true, CopyWantedAt: at(40)}, at(40)),
		"the timeout does not count from before the reaper asked")
	assert.Equal(t, wait(ReasonCopyUnconfirmed, ""), Decide(patient, Facts{CopyUnconfirmed: true}, at(40)), "a command cannot know when")
}
