package policy

import (
	"cmp"
	"fmt"
	"slices"

	"podlapse.io/podlapse/reaper/stamp"
)

// Severity says whether a Finding blocks its object.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one problem with an object's use of our keys.
type Finding struct {
	Severity Severity
	// Field is the path to a template or selector, or empty for the object's
	// own metadata.
	Field string
	Text  string
	// OnlyIfStamped marks a warning on a first setting, which is of no use in a namespace where nothing has a stamp yet.
	OnlyIfStamped bool

	// value tells a changed bad value from an old one, even where Text cuts it short.
	value string
	// name is as in fault.
	name string
}

func (f Finding) String() string {
	if f.Field == "" {
		return f.Text
	}
	return f.Field + ": " + f.Text
}

func warningf(format string, args ...any) Finding {
	return Finding{Severity: Warning, Text: fmt.Sprintf(format, args...)}
}

// checkPlacement finds labels that should be annotations, and the reverse.
func checkPlacement(labels, annotations map[string]string, scope scope) []Finding {
	var found []Finding
	for _, name := range ourKeys(labels) {
		if f, ok := checkLabel(name, labels[name], scope, len(found)); ok {
			found = append(found, f)
		}
	}
	if _, ok := annotations[stamp.EnabledLabel]; ok {
		found = append(found, warningf("%s has no effect as an annotation; it is a label on the namespace", stamp.EnabledLabel))
	}
	if _, ok := annotations[stamp.ReapLabel]; ok {
		found = append(found, warningf("%s has no effect as an annotation; it is a label that podlapse sets", stamp.ReapLabel))
	}
	return found
}

func checkLabel(name, value string, scope scope, earlier int) (Finding, bool) {
	short := name[len(stamp.Prefix):]
	switch {
	case name == stamp.EnabledLabel:
		return warningf("%s has an effect on a namespace only; to keep these pods, use strategy Never", name), scope != onNamespace
	case name == stamp.ReapLabel:
		return warningf("%s has an effect on pods only, and podlapse sets it", name), scope != onPod
	case name == stamp.ReapRunLabel: // Owners copy it down.
		return warningf("%s has an effect on runs only, and podlapse sets it", name), scope == onNamespace
	case name == stamp.PausedLabel:
		return warningf("%s has an effect on a namespace only; to keep these pods, use strategy Never", name), scope != onNamespace
	case name == stamp.HoldAnnotation && scope == onRun:
		return warningf("%s holds the run, but a label cannot give an end; write it as an annotation", name), true
	case name == stamp.HoldAnnotation && scope == onPod:
		return warningf("%s holds the pod, but a label cannot give an end; write it as an annotation", name), true
	case name == stamp.HoldAnnotation, name == stamp.PolicyAnnotation, isAnnotation(stamp.Key(short)):
		return warningf("%s", asLabelText(name)), true
	}
	f := warningf("%s is not a label of podlapse; %s", showKey(name), fixForKey(name, earlier))
	if scope == onNamespace {
		f.Severity, f.value, f.name = Error, value, name
	}
	return f, true
}

func checkHold(annotations map[string]string, m *merged) []Finding {
	value, ok := annotations[stamp.HoldAnnotation]
	if !ok {
		return nil
	}
	hold, err := stamp.ParseHold(value)
	if err != nil {
		return []Finding{{Severity: Error, Text: stamp.HoldAnnotation + ": " + err.Error(), value: value}}
	}
	if hold != (stamp.Hold{}) && m.MaxDelay.IsFinite() {
		return []Finding{warningf("%s cannot keep a finished pod for longer than %s", stamp.HoldAnnotation, m.limit(stamp.KeyMaxDelay))}
	}
	return nil
}

// check validates the first of levels, in the light of those above it.
func (r *Resolver) check(labels, annotations map[string]string, levels []level) []Finding {
	own, m := &levels[0], merge(levels, r.rules)
	var found []Finding
	for _, f := range own.faults {
		severity := Error
		if f.inDoubt {
			severity = Warning
		}
		found = append(found, Finding{Severity: severity, Text: f.text, value: f.value, name: f.name})
	}
	if text, crossed := m.crossedLimits(); crossed && own.scope == onNamespace {
		found = append(found, Finding{Severity: Error, Text: text})
	}
	if own.scope == onNamespace {
		found = append(found, checkRetention(levels)...)
	}
	if own.scope.holds() {
		found = append(found, checkHold(annotations, m)...)
	}
	if own.scope == onPod {
		if _, ok := own.written[stamp.KeyJobTTL]; ok {
			found = append(found, warningf("%s has no effect on a pod; put it on the Job, CronJob or namespace", stamp.KeyJobTTL.Annotation()))
		}
	}
	found = append(found, checkPlacement(labels, annotations, own.scope)...)
	for _, n := range slices.Concat(m.ignored, m.clamps()) {
		// An admin who writes a limit beside a default means just that.
		if n.source == own.source && !own.scope.admin() {
			found = append(found, warningf("%s", n.text))
		}
	}
	if entry, ok := m.owners.withoutRule(r.rules); ok && m.sourceOf(stamp.KeyOwners) == own.source && !m.SkipOwnerWait {
		found = append(found, warningf("%s: %s", stamp.KeyOwners.Annotation(), noRuleWarning(entry.describe())))
	}
	return unique(found)
}

func (e ownerEntry) describe() string {
	if e == anyOwner {
		return "some kinds that * admits"
	}
	return string(e)
}

// excuse turns the errors that an object already had into warnings, so that an
// old bad value never blocks an update.
func excuse(found, before []Finding) []Finding {
	identity := func(f Finding) Finding {
		f.Text = cmp.Or(f.name, f.Text)
		return f
	}
	old := make(map[Finding]bool, len(before))
	for _, f := range before {
		old[identity(f)] = true
	}
	for i, f := range found {
		if old[identity(f)] {
			found[i].Severity = Warning
		}
	}
	return found
}

// maxFindings is how many errors, and how many warnings, one object gets.
const maxFindings = 20

// firstFew ends each severity's findings with the count of those that it leaves out.
func firstFew(found []Finding) []Finding {
	counts := map[Severity]int{}
	found = slices.DeleteFunc(found, func(f Finding) bool {
		counts[f.Severity]++
		return counts[f.Severity] > maxFindings
	})
	for _, severity := range []Severity{Error, Warning} {
		if more := counts[severity] - maxFindings; more > 0 {
			found = append(found, Finding{Severity: severity, Text: fmt.Sprintf("and %d more", more)})
		}
	}
	return found
}

func refuses(found []Finding) bool {
	return slices.ContainsFunc(found, func(f Finding) bool { return f.Severity == Error })
}
