package migrate_test

import (
	"fmt"
	"maps"
	"testing"
	"time"
)

// argoModel holds the specs that apply to one workflow, nearest first, and the controller's delay.
type argoModel struct {
	specs []fields
	delay time.Duration
}

func (m argoModel) field(part, key string) any {
	for _, spec := range m.specs {
		values, _ := spec[part].(fields)
		if value, set := values[key]; set {
			return value
		}
	}
	return nil
}

func (m argoModel) expired(phase string, age time.Duration) bool {
	keys := map[string]string{"Succeeded": "secondsAfterSuccess", "Failed": "secondsAfterFailure"}
	for _, key := range []string{keys[phase], "secondsAfterCompletion"} {
		if seconds, set := m.field("ttlStrategy", key).(int); set {
			return age >= time.Duration(seconds)*time.Second
		}
	}
	return false
}

func (m argoModel) selects(pod modelPod) bool {
	wanted := fields{}
	for i := len(m.specs) - 1; i >= 0; i-- {
		selector, _ := argoModel{specs: m.specs[i : i+1]}.field("podGC", "labelSelector").(fields)
		matchLabels, _ := selector["matchLabels"].(fields)
		maps.Copy(wanted, matchLabels)
	}
	for key, value := range wanted {
		if pod.labels[key] != value {
			return false
		}
	}
	return true
}

func (m argoModel) collected(pod modelPod, workflowPhase string, workflowAge time.Duration) bool {
	if !m.selects(pod) {
		return false
	}
	delay := m.delay
	if seconds, set := m.field("podGC", "deleteDelayDuration").(int); set {
		delay = time.Duration(seconds) * time.Second
	}
	switch m.field("podGC", "strategy") {
	case "OnPodCompletion":
		return pod.age >= delay
	case "OnPodSuccess":
		return pod.age >= delay && pod.phase == "Succeeded"
	case "OnWorkflowCompletion":
		return workflowAge >= delay
	case "OnWorkflowSuccess":
		return workflowAge >= delay && workflowPhase == "Succeeded"
	}
	return false
}

func (d dice) argoSpec() fields {
	gc := fields{}
	d.maybe(gc, "strategy", "OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
	d.maybe(gc, "deleteDelayDuration", 0, 7200)
	d.maybe(gc, "labelSelector", fields{"matchLabels": fields{oneOf(d, "a", "b"): oneOf(d, "x", "y")}})
	ttl := fields{}
	for _, key := range []string{"secondsAfterCompletion", "secondsAfterSuccess", "secondsAfterFailure"} {
		d.maybe(ttl, key, 0, 3600, 100_000)
	}
	spec := fields{}
	d.maybe(spec, "podGC", gc)
	d.maybe(spec, "ttlStrategy", ttl)
	return spec
}

func finishedWorkflow(name string, spec fields, phase string, age time.Duration) fields {
	workflow := modelObject("argoproj.io/v1alpha1", "Workflow", name, nil)
	workflow["metadata"].(fields)["labels"] = fields{"workflows.argoproj.io/completed": "true"}
	workflow["spec"] = spec
	workflow["status"] = fields{"phase": phase, "finishedAt": ago(age)}
	return workflow
}

// addWorkflow adds a run of a workflow that migrate has printed, or of one that it never saw.
func (s *scene) addWorkflow(d dice, workflow fields, m argoModel) {
	name := workflow["metadata"].(fields)["name"].(string)
	phase := oneOf(d, "Succeeded", "Failed", "Error")
	age := d.age()
	run := finishedWorkflow(name, workflow["spec"].(fields), phase, age)
	run["metadata"].(fields)["annotations"] = workflow["metadata"].(fields)["annotations"]
	expired := m.expired(phase, age)
	s.addRun(run, expired)
	for i := range 3 {
		pod := modelPod{
			name: fmt.Sprint(name, "-", i), owner: run, phase: oneOf(d, "Succeeded", "Failed"), age: age + d.age(),
			labels: fields{"a": oneOf(d, "x", "y"), "b": oneOf(d, "x", "y")},
		}
		s.addPod(pod, expired || m.collected(pod, phase, age))
	}
	job := finishedJob(name+"-job", run, "Complete", age)
	s.addRun(job, expired)
	s.addPod(modelPod{name: name + "-job-pod", owner: job, phase: "Succeeded", age: age}, expired)
}

func TestMigratedWorkflowsAreNeverAheadOfTheirModel(t *testing.T) {
	checkAgainstModel(t, 40, 60, func(d dice) trial {
		defaults := d.argoSpec()
		delay := oneOf(d, 5*time.Second, 3*time.Hour)
		input := controllerConfig("config", asYAML(t, fields{
			"workflowDefaults": fields{"spec": defaults}, "podGCDeleteDelayDuration": delay.String(),
		}))
		templateSpec := d.argoSpec()
		template := modelObject("argoproj.io/v1alpha1", "WorkflowTemplate", "template", nil)
		template["spec"] = templateSpec
		input += joinObjects(t, template)
		models := map[string]argoModel{}
		for i := range 4 {
			spec := d.argoSpec()
			m := argoModel{specs: []fields{spec, defaults}, delay: delay}
			if i > 0 {
				spec["workflowTemplateRef"] = fields{"name": "template"}
				m.specs = []fields{spec, templateSpec, defaults}
			}
			name := fmt.Sprint("workflow-", i)
			models[name] = m
			input += joinObjects(t, finishedWorkflow(name, spec, "Running", 0))
		}
		result := printed(t, input, "argo", "-")
		s := newScene()
		s.addBystanders()
		s.addWorkflow(d, finishedWorkflow("unseen", fields{}, "Running", 0), argoModel{})
		var others []any
		for _, object := range parseObjects(t, result) {
			if object.GetKind() == "Workflow" {
				s.addWorkflow(d, object.Object, models[object.GetName()])
			} else {
				others = append(others, object.Object)
			}
		}
		return trial{input: input, result: joinObjects(t, others...), scene: s}
	})
}
