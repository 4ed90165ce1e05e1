package finder

import (
	"cmp"
	"strings"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// shortNames are kubectl's, and those that the projects' CRDs declare.
var shortNames = map[string]string{
	"po":       "pod",
	"cj":       "cronjob",
	"deploy":   "deployment",
	"rs":       "replicaset",
	"sts":      "statefulset",
	"ds":       "daemonset",
	"rc":       "replicationcontroller",
	"wf":       "workflow",
	"cwf":      "cronworkflow",
	"pr":       "pipelinerun",
	"tr":       "taskrun",
	"sparkapp": "sparkapplication",
}

// KindOf reads a kind as kubectl takes it. One that the table lacks stays as typed.
// Of two with one name, the first in order wins, so "job" is Kubernetes' own.
func KindOf(typed string, rules *owners.Table) stamp.Kind {
	word, group, hasGroup := strings.Cut(strings.ToLower(typed), ".")
	for _, kind := range rules.Kinds() {
		gk := kind.GroupKind()
		isNamed := strings.EqualFold(gk.Kind, cmp.Or(shortNames[word], word)) || rules.Rule(kind).Resource().Resource == word
		if isNamed && (!hasGroup || group == gk.Group) {
			return kind
		}
	}
	return stamp.Kind(typed)
}
