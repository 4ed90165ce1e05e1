package archiver

import (
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archiver/intake"
)

// deliveries is the stages as an intake.Watch. It takes their lock.
type deliveries struct{ stages *stages }

func (d deliveries) Sighting(uid types.UID) (intake.Sighting, bool) {
	d.stages.lock.Lock()
	defer d.stages.lock.Unlock()
	p := d.stages.pods[uid]
	if p == nil {
		return intake.Sighting{}, false
	}
	return intake.Sighting{PodRef: p.PodRef, Node: p.Node, SeenAt: p.SeenAt, Tracker: p.Tracker}, true
}

func (d deliveries) Delivered(node string, uid types.UID, extent intake.Extent) {
	d.stages.lock.Lock()
	defer d.stages.lock.Unlock()
	d.stages.delegation.noteHeardFrom(node)
	switch p := d.stages.pods[uid]; {
	case p == nil:
	case extent == intake.Whole:
		d.stages.delivered(p, deliveredWhole)
	default:
		d.stages.delivered(p, deliveredInPart)
	}
}

func (d deliveries) Refused(node, namespace string) {
	d.stages.lock.Lock()
	defer d.stages.lock.Unlock()
	d.stages.delegation.noteRefusal(sender{node, namespace}, d.stages.clock.Now())
}
