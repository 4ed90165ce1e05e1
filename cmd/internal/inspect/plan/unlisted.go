package plan

import (
	"fmt"
	"slices"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/stuck"
)

// shownRefusals bounds the warnings, since one quota can stop hundreds of runs.
const shownRefusals = 10

// Unlisted names what is stuck and has no row, since it has no pod or no run. The evaluator must have decided.
func Unlisted(evaluator *evaluate.Evaluator, listsRuns bool) (warnings []string) {
	if err := evaluator.Stuck.Doubt(); err != nil {
		warnings = append(warnings, fmt.Sprintf("this plan may not say all that is stuck: %v", err))
	}
	if evaluator.Selector != nil && !evaluator.Selector.Empty() {
		return warnings
	}
	refusals := slices.DeleteFunc(evaluator.Stuck.Refusals(), func(r stuck.Refusal) bool { return r.IsRun && listsRuns })
	for _, r := range refusals[:min(len(refusals), shownRefusals)] {
		warnings = append(warnings, fmt.Sprintf("in namespace %s, %s %s", r.Namespace, r.Ref, r.State))
	}
	if more := len(refusals) - shownRefusals; more > 0 {
		warnings = append(warnings, fmt.Sprintf(`%d more cannot create their pods or runs; see "kubectl events --types Warning"`, more))
	}
	return warnings
}
