package manifests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func profileFlags(pod corev1.PodSpec) []string {
	return slices.DeleteFunc(pod.Containers[0].Args, func(arg string) bool { return !strings.HasPrefix(arg, "--profile") })
}

func TestProfilesReachTheWebhookTheArchiverAndTheCommands(t *testing.T) {
	objects := render(t, "--set=archive.enabled=true", `--set-json=webhook.extraArgs=["--profile=extra:retention=1d"]`,
		`--set-json=profiles={"ci": {"force": true, "max-finished": 1000000, "selector": "a in (b, c)", "delay": 0},`+
			`"longLived": {"delay": "7d", "failed-retention": "90d"}, "plain": {}}`)

	published := find[corev1.ConfigMap](t, objects, "ConfigMap", "podlapse-settings").Data["settings.json"]
	assert.Contains(t, published, `"profiles":["ci:delay=0","ci:force=true","ci:max-finished=1000000","ci:selector=a in (b, c)",`+
		`"longLived:delay=7d","longLived:failed-retention=90d","plain:","extra:retention=1d"]`)
	assert.Equal(t, []string{
		"--profile=ci:delay=0", "--profile=ci:force=true", "--profile=ci:max-finished=1000000", "--profile=ci:selector=a in (b, c)",
		"--profile=longLived:delay=7d", "--profile=longLived:failed-retention=90d", "--profile=plain:", "--profile=extra:retention=1d",
	}, profileFlags(find[appsv1.Deployment](t, objects, "Deployment", "podlapse-webhook").Spec.Template.Spec))
	assert.Equal(t, []string{
		"--profile=ci:", "--profile=longLived:", "--profile=longLived:failed-retention=90d", "--profile=plain:",
		"--profile=extra:", "--profile=extra:retention=1d",
	}, profileFlags(find[appsv1.StatefulSet](t, objects, "StatefulSet", "podlapse-archiver").Spec.Template.Spec))
}

func TestTheSchemaTakesEverySpellingOfAValue(t *testing.T) {
	const durations = `"delay": "1h30m", "failed-delay": " 2 Days", "succeeded-delay": "0", "disrupted-delay": "0.0", "job-ttl": "Never",` +
		`"max-delay": "FOREVER ", "min-delay": "5µs", "retention": "1.5w", "max-lifetime": "+3.h"`
	const counts = `"keep-failed": 0, "keep-succeeded": " 3", "max-finished": "none", "run-max-finished": 1`
	assert.NotEmpty(t, render(t, `--set-json=profiles={"2024.Q_1": {`+durations+`,`+counts+`}}`))
}

func TestBadProfilesAreRefusedByName(t *testing.T) {
	for profiles, message := range map[string]string{
		`{"ci": {"dealy": "1h"}}`:          "dealy",
		`{"ci": {"profile": "other"}}`:     "'profile'",
		`{"ci": {"failed-delay": 2}}`:      "failed-delay",
		`{"ci": {"retention": "30"}}`:      "retention",
		`{"ci": {"delay": "soon"}}`:        "a duration with a unit",
		`{"ci": {"keep-failed": -1}}`:      "keep-failed",
		`{"ci": {"max-finished": 0}}`:      "max-finished",
		`{"ci": {"owners": ["Job"]}}`:      "owners",
		`{"failed-delay": "2d"}`:           "failed-delay",
		`{"my:ci": {}}`:                    "my:ci",
		`{"ci": {}, "CI": {"delay": "0"}}`: "profiles.CI and profiles.ci are one profile",
	} {
		out, err := exec.CommandContext(t.Context(), helm, "template", "chart", "--set-json=profiles="+profiles).CombinedOutput()
		require.Error(t, err, profiles)
		assert.Contains(t, string(out), message)
	}
}
