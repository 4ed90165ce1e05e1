package owners

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/stamp"
)

// MaxFileBytes is the size limit of an owner-rules file, as of a ConfigMap.
const MaxFileBytes = 1 << 20

const formatVersion = 1

type document struct {
	Version   int           `yaml:"v"`
	Owners    []row         `yaml:"owners"`
	Launchers []launcherRow `yaml:"launchers"`
	Deployers []deployer    `yaml:"deployers"`
	PodOwners []podOwnerRow `yaml:"podOwners"`
}

// parse reads every document of a file. It is strict, since a mistyped field
// could make an owner look finished.
func parse(file []byte) (*Table, error) {
	if len(file) > MaxFileBytes {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	table := &Table{rules: map[stamp.Kind]*Rule{}}
	decoder := yaml.NewDecoder(bytes.NewReader(file))
	decoder.KnownFields(true)
	for {
		var doc *document
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return table, nil
		case doc != nil && doc.Version > formatVersion:
			return nil, fmt.Errorf("the file has version %d, and this release reads %d", doc.Version, formatVersion)
		case err != nil:
			return nil, errors.New(plainWords.Replace(err.Error()))
		case doc == nil:
			continue
		case doc.Version != formatVersion:
			return nil, fmt.Errorf(`the file has no version; start it with "v: %d"`, formatVersion)
		}
		if err := table.add(doc); err != nil {
			return nil, err
		}
	}
}

// plainWords takes our Go type names out of the YAML library's messages.
var plainWords = strings.NewReplacer(
	"yaml: unmarshal errors:\n  ",
	"",
	"not found in type owners.document",
	"is unknown; the file has v, owners, launchers, deployers and podOwners",
	"not found in type owners.row",
	"is unknown; a rule has group, kind, resource, recorded, succeeded, failed, ended, finishedAt, "+
		"podNames, copiesAnnotations, warnOnly, run and scheduler",
	"not found in type owners.run",
	"is unknown; run has await, keptByFinalizer, templateLabels and templateRefs",
	"not found in type owners.Await",
	"is unknown; use label or annotation, values or notValues, ifFinalizer, ifLabel, timeout and keepsPods",
	"not found in type owners.launcherRow",
	"is unknown; a launcher has name, selector, await, grace and leaveAlone",
	"not found in type owners.deployerMark",
	"is unknown; a mark has label, annotation, manager, appliedSpec, values, notValues, names, unlessAnnotation and notManagers",
	"not found in type owners.deployer",
	"is unknown; a deployer has name and marks",
	"not found in type owners.podOwnerRow",
	"is unknown; each of podOwners has name and selector",
	"into []owners.podOwnerRow",
	"as a list of the pods that own pods",
	"into owners.podOwnerRow",
	"as a map such as {name: my-tool, selector: role=driver}",
	"into []owners.launcherRow",
	"as a list of launchers",
	"into owners.launcherRow",
	"as a map such as {name: my-tool, selector: created-by=my-tool}",
	"into []owners.deployerMark",
	"as a list of marks",
	"into owners.deployerMark",
	"as a map such as {label: example.com/managed}",
	"into []owners.deployer",
	"as a list of deployers",
	"into owners.deployer",
	"as a map with name and marks",
	"not found in type owners.scheduler",
	"is unknown; scheduler has active, slotAnnotation and lastSlot",
	"into owners.run",
	"as a map such as {templateLabels: [app]}",
	"into []*owners.Await",
	"as a list of labels and annotations to wait for",
	"into owners.Await",
	"as a map such as {label: done, values: [yes]}",
	"into owners.scheduler",
	"as a map such as {active: status.active}, or {}",
	"not found in type owners.recorded",
	"is unknown; recorded has when, grace, finalizer and orPodLabel",
	"not found in type owners.test",
	"is unknown; use condition and status, field and values, or all",
	"into owners.document",
	"as a map with v and owners",
	"into []owners.row",
	"as a list of rules",
	"into owners.row",
	"as a rule",
	"into owners.recorded",
	"as a map such as {when: finished}",
	"into owners.test",
	"as a map such as {condition: Succeeded}",
	"into []*owners.test",
	"as a list of tests",
	"into bool",
	"as true or false",
	"into []string",
	"as a list such as [Succeeded]",
	"into int",
	"as a number; remove the quotes",
	"into string",
	"as text",
	"into owners.PodNames",
	"as text",
	"cannot unmarshal",
	"cannot read",
	"!!str ",
	"",
	"!!int ",
	"",
	"!!bool ",
	"",
	"!!seq",
	"a list",
	"!!map",
	"a map",
	"found character that cannot start any token",
	"a character cannot stand here; indent with spaces, not tabs",
)

func (t *Table) add(doc *document) error {
	var problems []error
	report := func(list string, index int, name string, faults []string) {
		for _, fault := range faults {
			problems = append(problems, fmt.Errorf("%s[%d] (%s): %s", list, index, stamp.Quote(name), fault))
		}
	}
	for i, row := range doc.Owners {
		rule := &Rule{row: row}
		faults := row.faults()
		if t.rules[rule.Kind()] != nil {
			faults = append(faults, "the kind is listed twice")
		}
		report("owners", i, string(rule.Kind()), faults)
		t.rules[rule.Kind()] = rule
	}
	for i, row := range doc.Launchers {
		launcher, faults := newLauncher(row)
		report("launchers", i, row.Name, faults)
		t.launchers = append(t.launchers, launcher)
	}
	for i, row := range doc.Deployers {
		report("deployers", i, row.Name, row.faults())
		t.deployers = append(t.deployers, row)
	}
	for i, row := range doc.PodOwners {
		owner, faults := newPodOwner(row)
		report("podOwners", i, row.Name, faults)
		t.podOwners = append(t.podOwners, owner)
	}
	return errors.Join(problems...)
}

func (r row) faults() []string {
	var faults []string
	check := func(ok bool, fault string) {
		if !ok {
			faults = append(faults, fault)
		}
	}
	check(len(validation.IsDNS1035Label(strings.ToLower(r.Kind))) == 0 && r.Kind != strings.ToLower(r.Kind),
		`kind must be as in the object, such as "TaskRun"`)
	check(r.Group == "" || len(validation.IsDNS1123Subdomain(r.Group)) == 0,
		`group must be an API group without its version, such as "tekton.dev"`)
	check(len(validation.IsDNS1035Label(r.Resource)) == 0, `resource must be the lower-case plural, such as "taskruns"`)
	check(r.Succeeded.valid(false) && r.Failed.valid(false) && r.Ended.valid(false),
		`succeeded, failed and ended each take condition (with status "True" or "False"), field with values, or all with a list of those`)
	check(r.canFinish() || r.Failed == nil && r.FinishedAt == "", "failed and finishedAt need succeeded or ended")
	check(r.FinishedAt == "" || validPath(r.FinishedAt), `finishedAt must be a dotted path, such as "status.completionTime"`)
	check(r.Run.valid() && (r.Run == nil || r.canFinish()), "run needs succeeded or ended, and each of run.await "+awaitFault)
	check(r.Scheduler.valid(), "scheduler.active and lastSlot must be dotted paths, and slotAnnotation goes with lastSlot")
	check(slices.Contains([]PodNames{"", NamesGenerated, NamesAfterRun, NamesReused}, r.PodNames),
		`podNames must be "generated", "after-run" or "reused"`)
	if rec := r.Recorded; rec != nil {
		key, _, hasValue := strings.Cut(rec.OrPodLabel, "=")
		check(slices.Contains([]moment{atOnce, finished, finalizerGone}, rec.When),
			`recorded.when must be "at-once", "finished" or "finalizer-gone"`)
		check((rec.When == finalizerGone) == (rec.Finalizer != ""), `recorded.finalizer and "when: finalizer-gone" go together`)
		check(rec.When != finished || r.canFinish(), `"when: finished" needs succeeded or ended`)
		check(
			rec.Grace.IsZero() || rec.When == finished && rec.Grace.IsFinite(),
			`recorded.grace goes with "when: finished", and must have an end`,
		)
		check(rec.OrPodLabel == "" || hasValue && len(validation.IsQualifiedName(key)) == 0, "recorded.orPodLabel must be KEY=VALUE")
	}
	return faults
}

// valid allows orAbsent only in a further part of all, where an earlier part
// rules out an owner that has no status yet.
func (t *test) valid(further bool) bool {
	switch {
	case t == nil:
		return true
	case t.OrAbsent && (!further || t.Field == ""):
		return false
	case len(t.All) > 0:
		for i, part := range t.All {
			if part == nil || len(part.All) > 0 || !part.valid(i > 0) {
				return false
			}
		}
		return t.Condition+t.Status+t.Field == "" && len(t.Values) == 0
	case t.Condition != "":
		return t.Field == "" && len(t.Values) == 0 && slices.Contains([]string{"", "true", "false"}, strings.ToLower(t.Status))
	}
	// An empty value would match an owner that has no status yet.
	return validPath(t.Field) && t.Status == "" && len(t.Values) > 0 && !slices.Contains(t.Values, "")
}

func validPath(path string) bool {
	return !slices.Contains(strings.Split(path, "."), "") && !strings.ContainsAny(path, "[]{}$* ")
}
