package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/archiver/commit"
)

// captures is all that has been read of one pod. It outlasts a failed try, since a log that was read may not be served again.
type captures struct {
	all []*capture
	// adopted names the attempt of each, since a follower may be changing the capture itself.
	adopted []attemptKey
}

type attemptKey struct {
	container string
	id        attemptID
}

// adopt returns new captures for the sources that have none. It does not read the others.
func (cs *captures) adopt(sources []source) (added []*capture) {
	for _, s := range sources {
		key := attemptKey{s.container, s.id}
		if !slices.Contains(cs.adopted, key) {
			cs.adopted = append(cs.adopted, key)
			added = append(added, &capture{source: s})
		}
	}
	cs.all = append(cs.all, added...)
	return added
}

// update brings the captures in line with the pod's status.
func (cs *captures) update(sources []source) {
	cs.adopt(sources)
	for _, c := range cs.all {
		c.update(sources)
	}
}

func (cs *captures) giveUp(cause string) {
	for _, c := range cs.all {
		c.giveUp(cause)
	}
}

func (cs *captures) unsettled() []*capture {
	return slices.DeleteFunc(slices.Clone(cs.all), (*capture).isSettled)
}

func (cs *captures) areSettled() bool { return len(cs.unsettled()) == 0 }

func (cs *captures) hasText() bool {
	return slices.ContainsFunc(cs.all, func(c *capture) bool { return c.best.text != nil })
}

// hasRead also counts the logs that are in the bucket already.
func (cs *captures) hasRead() bool {
	return cs.hasText() || slices.ContainsFunc(cs.all, func(c *capture) bool { return c.progress == committed })
}

// lacksSome reports whether a log is known to be missing, or a part of one.
func (cs *captures) lacksSome() bool {
	return slices.ContainsFunc(cs.all, func(c *capture) bool {
		isLacking := c.best.text == nil || c.best.end == endShort
		return c.id != 0 && isLacking
	})
}

func (cs *captures) release() {
	for _, c := range cs.all {
		c.release()
	}
}

// offered is a capture with its log in an offer.
type offered struct {
	capture *capture
	log     commit.Log
}

// offer gives each container's attempts in their order.
func (cs *captures) offer(pod *corev1.Pod) (offers []offered) {
	for _, container := range podstate.Containers(pod) {
		own := cs.of(container)
		var number int32
		for i, c := range own {
			number = podstate.Attempt{Restart: c.restart}.NumberAfter(number)
			log := c.describe(number)
			log.SetEnd(c.endIn(pod, i == len(own)-1))
			offers = append(offers, offered{capture: c, log: log})
		}
	}
	return offers
}

// of leaves out what stood for a container while its status named no attempt.
func (cs *captures) of(container string) []*capture {
	own := slices.DeleteFunc(slices.Clone(cs.all), func(c *capture) bool { return c.container != container })
	if slices.ContainsFunc(own, func(c *capture) bool { return c.id != 0 }) {
		return slices.DeleteFunc(own, func(c *capture) bool { return c.id == 0 })
	}
	return own
}

func (c *capture) describe(number int32) commit.Log {
	log := commit.Log{Log: archive.Log{Container: c.container}}
	log.State, log.Cause = c.judge()
	if c.history == ran {
		log.Attempt = number
	}
	if c.best.text != nil {
		log.Size = c.best.text.Size()
		log.Body = c.best.text
	}
	return log
}

// noteCommit frees the text. A log that the bucket has lost since an earlier commit is to be read again.
func (o offered) noteCommit(record *archive.Record) {
	c := o.capture
	stored, _ := record.Attempt(c.container, max(o.log.Attempt, 1))
	switch {
	case c.progress == settled && c.best.text != nil:
		c.progress = committed
	case c.progress == committed && !stored.Stored() && record.Erased == nil:
		c.progress = unsettled
	}
	c.release()
}
