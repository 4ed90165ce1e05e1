package report

import (
	"path"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// GroupKind stands for a kind in the name of a workload that group-by makes, such as Group/team=payments.
const GroupKind = "Group"

// templateLabels name what a run was made from, in the order in which they count.
var templateLabels = [][2]string{
	{"tekton.dev/pipeline", "Pipeline"}, {"tekton.dev/task", "Task"},
	{"workflows.argoproj.io/workflow-template", "WorkflowTemplate"},
	{"workflows.argoproj.io/cluster-workflow-template", "ClusterWorkflowTemplate"},
}

// workloadOf names what a run has in common with its like. above are its owners, nearest first.
func workloadOf(self stamp.Ref, above []stamp.Ref, record *archive.Record) string {
	if record.Group != "" {
		// The prefix of a label's key ends in a slash, which no name has.
		return GroupKind + "/" + path.Base(record.Group)
	}
	if len(above) > 0 {
		return above[len(above)-1].String()
	}
	for _, label := range templateLabels {
		// Tekton gives a run with an inline spec its own name.
		if name := record.Labels[label[0]]; name != "" && name != self.Name {
			return label[1] + "/" + name
		}
	}
	self.Name = patternOf(self.Name)
	return self.String()
}

// clueTo is a text that the JSON of every record has whose own workload this is.
func clueTo(workload string) string {
	kind, name, _ := strings.Cut(workload, "/")
	if strings.EqualFold(kind, GroupKind) {
		return name + `"`
	}
	pieces := strings.Split(`"`+name+`"`, wildcard)
	return slices.MaxFunc(pieces, func(a, b string) int { return len(a) - len(b) })
}

// RunOf returns the highest owner of a pod that is a run, and the owners above that. A pod under none stands for itself.
func RunOf(pod stamp.Ref, chain []stamp.Ref, rules *owners.Table) (self stamp.Ref, above []stamp.Ref) {
	for i, owner := range slices.Backward(chain) {
		if rules.Rule(owner.Kind).IsRun() {
			return owner, chain[i+1:]
		}
	}
	return pod, chain
}

// TopOf is RunOf for the record of a pod or of a run.
func TopOf(record *archive.Record, rules *owners.Table) (self stamp.Ref, above []stamp.Ref) {
	if record.IsRun() {
		return record.Ref(), record.Owners
	}
	return RunOf(record.Ref(), record.Owners, rules)
}

// WorkloadOf names the row in which a pod or a run counts.
func WorkloadOf(record *archive.Record, rules *owners.Table) string {
	self, above := TopOf(record, rules)
	return workloadOf(self, above, record)
}
