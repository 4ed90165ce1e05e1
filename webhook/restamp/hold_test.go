package restamp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook"
	"podlapse.io/podlapse/webhook/policy"
)

func TestWhatAHoldCallsFor(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	const (
		later, earlier = "2026-03-01T13:00:00Z", "2026-03-01T11:00:00Z"
		anchor         = `"ownerReferences":[{"apiVersion":"v1","kind":"Namespace","name":"ci","uid":"ns"}]`
		outlives       = `"hold.podlapse.io/outlives":"Job/report"`
		add            = `"annotations":{` + outlives + `},` + anchor
		copyLater      = `"podlapse.io/run-hold":"` + later + `"`
		remove         = `"resourceVersion":"7","ownerReferences":[{"uid":"ns","$patch":"delete"}]`
		dropCopy       = `"annotations":{"podlapse.io/run-hold":null}`
	)
	for name, c := range map[string]struct {
		own, copied, ofRun, anchoredBy  string
		ownerless, runLost, off, ends   bool
		running, goesWithOwner, vouched bool
		want                            string
	}{
		"no hold":                        {},
		"a hold":                         {own: "true", want: add},
		"an unreadable hold":             {own: "friday", want: add},
		"a hold with an end":             {own: later, ends: true, want: add},
		"no owner to outlive":            {own: "true", ownerless: true},
		"a namespace that is off":        {own: "true", ofRun: "true", off: true},
		"anchored already":               {own: "true", anchoredBy: kube.FieldManager, vouched: true},
		"anchored by an earlier release": {own: "true", anchoredBy: kube.FieldManager, want: `"annotations":{` + outlives + `}`},
		"a name that can come back":      {own: "true", goesWithOwner: true},
		"anchored under such a name":     {own: "true", goesWithOwner: true, anchoredBy: kube.FieldManager, want: remove},
		"a running pod":                  {own: "true", running: true},
		"a running pod of a held run": {
			ofRun: later, running: true, ends: true, want: `"annotations":{"hold.podlapse.io/run-is-held":"true"}`,
		},
		"anchored in admission, and released": {
			anchoredBy: "job-controller", vouched: true, want: `"annotations":{"hold.podlapse.io/outlives":null},` + remove,
		},
		"an expired hold":          {own: earlier, anchoredBy: kube.FieldManager, want: remove},
		"released while off":       {anchoredBy: kube.FieldManager, off: true, want: remove},
		"another's reference":      {anchoredBy: "operator"},
		"a held run":               {ofRun: later, ends: true, want: `"annotations":{` + copyLater + "," + outlives + `},` + anchor},
		"a released run":           {copied: "true", anchoredBy: kube.FieldManager, want: dropCopy + "," + remove},
		"a released run, own hold": {own: "true", copied: "true", anchoredBy: kube.FieldManager, vouched: true, want: dropCopy},
		"a held run that has gone": {copied: "true", runLost: true, ownerless: true, anchoredBy: kube.FieldManager},
		"its copy has expired":     {copied: earlier, runLost: true, anchoredBy: kube.FieldManager, want: dropCopy + "," + remove},
	} {
		pod := &metav1.ObjectMeta{UID: "pod", ResourceVersion: "7"}
		for key, value := range map[string]string{stamp.HoldAnnotation: c.own, stamp.RunHoldAnnotation: c.copied} {
			if value != "" {
				metav1.SetMetaDataAnnotation(pod, key, value)
			}
		}
		if !c.ownerless {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "report", UID: "job"}}
		}
		if c.anchoredBy != "" {
			pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "ci", UID: "ns"})
			fields := metav1.NewFieldsV1(`{"f:metadata":{"f:ownerReferences":{"k:{\"uid\":\"ns\"}":{}}}}`)
			pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.anchoredBy, FieldsV1: fields}}
		}
		found := webhook.Review{Namespace: &metav1.ObjectMeta{Name: "ci", UID: "ns"}, RunLost: c.runLost}
		if c.vouched {
			metav1.SetMetaDataAnnotation(pod, stamp.OutlivesAnnotation, "Job/report")
		}
		switch {
		case c.goesWithOwner:
			found.Outliving = policy.GoesWithOwner
		case !c.ownerless:
			found.Outliving = policy.MayOutlive
		}
		if c.ofRun != "" {
			found.RunHold, _ = stamp.ParseHold(c.ofRun)
		}
		mode := stamp.ModeOn
		if c.off {
			mode = stamp.ModeOff
		}

		plan := planHold(pod, !c.running, found, mode, now)
		assert.Equal(t, c.ends, plan.ends > now.Add(time.Hour).Unix(), name)
		if c.want == "" {
			assert.Nil(t, plan.patch, name)
		} else {
			assert.JSONEq(t, `{"metadata":{"uid":"pod",`+c.want+`}}`, string(plan.patch), name)
		}
	}
}
