package match

import (
	"fmt"
	"slices"
	"strings"
)

// Layers of YAML that go on an object or a template, or make a merge patch.
const (
	labelled     = `{metadata: {labels: {podlapse.io/reap: when-finished}}}`
	badKey       = `{metadata: {annotations: {podlapse.io/dleay: 1h}}}`
	delay        = `{metadata: {annotations: {podlapse.io/delay: 1h}}}`
	longerDelay  = `{metadata: {annotations: {podlapse.io/delay: 2h}}}`
	noDelay      = `{metadata: {annotations: {podlapse.io/delay: null}}}`
	held         = `{metadata: {annotations: {podlapse.io/hold: "true"}}}`
	released     = `{metadata: {annotations: {podlapse.io/hold: null}}}`
	otherKeys    = `{metadata: {labels: {team: a}, annotations: {example.com/podlapse.io: b}}}`
	finalizer    = `{metadata: {finalizers: [example.com/wait]}}`
	tracked      = `{metadata: {finalizers: [batch.kubernetes.io/job-tracking]}}`
	runIsHeld    = `{metadata: {annotations: {hold.podlapse.io/run-is-held: "true"}}}`
	noFinalizers = `{metadata: {finalizers: null}}`

	podSpec = `{spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}`
	server  = `{metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: none}]}}`
)

// at nests a layer under a dotted path.
func at(path, layer string) string {
	for _, field := range slices.Backward(strings.Split(path, ".")) {
		layer = "{" + field + ": " + layer + "}"
	}
	return layer
}

func object(apiVersion, kind, namespace string, layers ...string) []string {
	return append([]string{fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q}}", apiVersion, kind, namespace)}, layers...)
}

func namespace(layers ...string) []string {
	return object("v1", "Namespace", "", layers...)
}

func pod(namespace string, layers ...string) []string {
	return append(object("v1", "Pod", namespace, podSpec), layers...)
}

func job(namespace string, layers ...string) []string {
	return append(object("batch/v1", "Job", namespace, at("spec.template", podSpec)), layers...)
}

func cronJob(layers ...string) []string {
	return append(object("batch/v1", "CronJob", "default",
		at("spec.schedule", `"@daily"`), at("spec.jobTemplate.spec.template", podSpec)), layers...)
}

func deployment(namespace string, layers ...string) []string {
	return append(object("apps/v1", "Deployment", namespace,
		at("spec.selector.matchLabels.app", "web"), at("spec.template", server)), layers...)
}

func replicationController(layers ...string) []string {
	return append(object("v1", "ReplicationController", "default",
		at("spec.selector.app", "web"), at("spec.template", server)), layers...)
}

// workflow has no schema, so it can take any shape.
func workflow(layers ...string) []string {
	return object("argoproj.io/v1alpha1", "Workflow", "default", layers...)
}
