package migrate_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type tektonRun struct {
	name, kind string
	// template is the name of its Pipeline or Task, and is empty for an inline spec.
	template  string
	succeeded bool
	age       time.Duration
}

func (r tektonRun) object(owner fields) fields {
	run := modelObject("tekton.dev/v1", r.kind, r.name, owner)
	label := "tekton.dev/" + strings.ToLower(strings.TrimSuffix(r.kind, "Run"))
	run["metadata"].(fields)["labels"] = fields{label: cmp.Or(r.template, r.name)}
	status := "False"
	if r.succeeded {
		status = "True"
	}
	run["status"] = fields{"completionTime": ago(r.age), "conditions": []fields{{"type": "Succeeded", "status": status}}}
	return run
}

// newerAmong counts the runs of r's kind that came after it and are alike. Runs end in the order of their starts.
func (r tektonRun) newerAmong(runs []tektonRun, alike func(tektonRun) bool) int {
	count := 0
	for _, other := range runs {
		if other.kind == r.kind && other.age < r.age && alike(other) {
			count++
		}
	}
	return count
}

// tektonScene gives each run a pod, which the pruner removed only along with the run.
func tektonScene(d dice, pruned func(tektonRun, []tektonRun) bool) *scene {
	var runs []tektonRun
	for i := range 12 {
		runs = append(runs, tektonRun{
			name: fmt.Sprint("run-", i), kind: oneOf(d, "PipelineRun", "PipelineRun", "TaskRun"),
			template: oneOf(d, "build", "build", "ship", ""), succeeded: d.IntN(3) > 0, age: d.age() + time.Duration(i)*time.Second,
		})
	}
	s := newScene()
	s.addBystanders()
	for _, run := range runs {
		gone := pruned(run, runs)
		owner := run.object(nil)
		s.addRun(owner, gone)
		if run.kind == "PipelineRun" {
			owner = tektonRun{name: run.name + "-task", kind: "TaskRun", succeeded: true, age: run.age + time.Hour}.object(owner)
			s.addRun(owner, gone)
		}
		s.addPod(modelPod{name: run.name + "-pod", owner: owner, phase: oneOf(d, "Succeeded", "Failed"), age: run.age + time.Hour}, gone)
	}
	return s
}

// sinceLastStart holds, for each schedule, how long before modelNow it last started.
var sinceLastStart = map[any]time.Duration{"*/7 * * * *": 0, "30 */2 * * *": 90 * time.Minute, "0 13 * * *": 23 * time.Hour}

// prunedByCron models the operator's CronJob, with counts taken at modelNow.
func prunedByCron(cluster, own fields, run tektonRun, runs []tektonRun) bool {
	setting := func(key string) any { return cmp.Or(own[key], cluster[key]) }
	number := func(key string) (int, bool) {
		value := setting(key)
		if value == nil && key == "keep" && cluster["keep-since"] == nil {
			value = 100
		}
		if value == nil || own["strategy"] != nil && own["strategy"] != key {
			return 0, false
		}
		n, _ := strconv.Atoi(fmt.Sprint(value))
		return n, true
	}
	keep, byCount := number("keep")
	minutes, byAge := number("keep-since")
	waited, scheduled := sinceLastStart[setting("schedule")]
	perResource := fmt.Sprint(setting("prune-per-resource")) == "true"
	resources := fmt.Sprint(cmp.Or(own["resources"], cluster["resources"], "pipelinerun"))
	switch {
	case cluster["disabled"] == true, own["skip"] == "true", !scheduled, byCount && keep == 0, byAge && minutes == 0:
		return false
	case !byCount && !byAge, !strings.Contains(resources, strings.ToLower(run.kind)), perResource && run.template == "":
		return false
	}
	newer := run.newerAmong(runs, func(other tektonRun) bool { return !perResource || other.template == run.template })
	return (!byCount || newer >= keep) && (!byAge || run.age-waited > time.Duration(minutes)*time.Minute)
}

var pruneAnnotations = []string{
	"skip=true", "skip=false", "keep=0", "keep=1", "keep=few", "keep-since=0", "keep-since=100", "strategy=keep", "strategy=keep-since",
	"schedule=", "schedule=0 13 * * *", "resources=taskrun", "prune-per-resource=true",
}

func TestAMigratedCronPrunerIsNeverAheadOfItsModel(t *testing.T) {
	checkAgainstModel(t, 100, 60, func(d dice) trial {
		cluster := fields{
			"disabled":           d.IntN(10) == 0,
			"prune-per-resource": d.IntN(10) == 0,
			"schedule":           oneOf(d, "", "*/7 * * * *", "30 */2 * * *", "0 13 * * *"),
		}
		cluster[oneOf(d, "keep", "keep-since", "keep-since")] = oneOf(d, 1, 2, 60)
		d.maybe(cluster, "resources", &[]string{"taskrun"}, &[]string{"pipelinerun", "taskrun"})
		own := fields{}
		for range 2 {
			key, value, _ := strings.Cut(oneOf(d, pruneAnnotations...), "=")
			d.maybe(own, key, value)
		}
		annotations := fields{}
		for key, value := range own {
			annotations["operator.tekton.dev/prune."+key] = value
		}
		input := joinObjects(t,
			fields{"apiVersion": "operator.tekton.dev/v1alpha1", "kind": "TektonConfig", "spec": fields{"pruner": cluster}},
			fields{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{"name": "ci", "annotations": annotations}})
		s := tektonScene(d, func(run tektonRun, runs []tektonRun) bool { return prunedByCron(cluster, own, run, runs) })
		return trial{input: input, result: printed(t, input, "tekton", "-n", "ci", "-"), scene: s}
	})
}

// eventModel models the event-based pruner. Any of its parts but cluster may be nil.
type eventModel struct{ cluster, listed, own fields }

func selectionFor(entry fields, run tektonRun) fields {
	selections, _ := entry[strings.ToLower(run.kind[:1])+run.kind[1:]+"s"].([]fields)
	if i := slices.IndexFunc(selections, func(s fields) bool { return s["name"] == run.template }); i >= 0 {
		return selections[i]
	}
	return nil
}

// lookUp returns the first value among keys in the nearest place that has one, or -1.
func (m eventModel) lookUp(run tektonRun, keys ...string) (value int, selected bool) {
	const level = "enforcedConfigLevel"
	root := m.listed
	if root == nil {
		root = m.cluster
	}
	places := []fields{selectionFor(m.listed, run), root}
	switch cmp.Or(selectionFor(m.listed, run)[level], m.listed[level], m.cluster[level]) {
	case "global":
		places = []fields{nil, m.cluster}
	case "namespace":
		places = []fields{selectionFor(m.own, run), m.own, root}
	}
	for i, place := range places {
		for _, key := range keys {
			if value, set := place[key].(int); set {
				return value, i == 0
			}
		}
	}
	return -1, false
}

func (m eventModel) pruned(run tektonRun, runs []tektonRun) bool {
	ttl, _ := m.lookUp(run, "ttlSecondsAfterFinished")
	key := "failedHistoryLimit"
	if run.succeeded {
		key = "successfulHistoryLimit"
	}
	limit, selected := m.lookUp(run, key, "historyLimit")
	newer := run.newerAmong(runs, func(other tektonRun) bool {
		return other.succeeded == run.succeeded && (!selected || other.template == run.template)
	})
	return ttl >= 0 && run.age >= time.Duration(ttl)*time.Second || limit >= 0 && newer >= limit
}

func (d dice) eventEntry() fields {
	entry := fields{}
	d.maybe(entry, "enforcedConfigLevel", "global", "namespace", "namespace", "resource")
	d.maybe(entry, "ttlSecondsAfterFinished", -1, 0, 300, 7200)
	for _, key := range []string{"historyLimit", "successfulHistoryLimit", "failedHistoryLimit"} {
		d.maybe(entry, key, -1, 0, 1, 2)
	}
	return entry
}

func (d dice) namespaceEntry() fields {
	if d.IntN(3) == 0 {
		return nil
	}
	entry := d.eventEntry()
	selection := d.eventEntry()
	selection["name"] = "build"
	d.maybe(entry, oneOf(d, "pipelineRuns", "taskRuns"), []fields{selection})
	return entry
}

func asYAML(t *testing.T, value any) string {
	t.Helper()
	text, err := yaml.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestAMigratedEventPrunerIsNeverAheadOfItsModel(t *testing.T) {
	checkAgainstModel(t, 80, 300, func(d dice) trial {
		m := eventModel{cluster: d.eventEntry(), listed: d.namespaceEntry(), own: d.namespaceEntry()}
		if m.listed != nil {
			m.cluster["namespaces"] = fields{"ci": m.listed}
		}
		input := globalConfig(asYAML(t, m.cluster))
		if m.own != nil {
			input += namespaceConfig(asYAML(t, m.own))
		}
		return trial{input: input, result: printed(t, input, "tekton", "-n", "ci", "-"), scene: tektonScene(d, m.pruned)}
	})
}
