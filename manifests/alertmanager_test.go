package manifests

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestAlertsAreOffUnlessTheyHaveAnAddress(t *testing.T) {
	const values = "--set=archive.alertmanager.tokenSecret=token,archive.alertmanager.caSecret=ca,archive.alertmanager.quoteLogs=true," +
		"archive.alertmanager.namespaceLabels={example.com/team},archive.pageURL=https://logs.example.com"
	assert.NotContains(t, fmt.Sprint(archiverOf(t, values)), "alertmanager")

	for _, urls := range []string{`["http://a:9093", "https://[::1]/am/#/alerts"]`, `" http://a:9093, https://[::1]/am/#/alerts"`} {
		labels := `archive.alertmanager.labels={"cluster": "eu, \"one\"", "account": 123456789012}`
		pod := archiverOf(t, values, "--set-json=archive.alertmanager.url="+urls, "--set-json="+labels).Spec
		assert.Subset(t, pod.Containers[0].Args, []string{
			"--alertmanager-url=http://a:9093", "--alertmanager-url=https://[::1]/am/#/alerts", "--alertmanager-quote-logs",
			`--alertmanager-label=cluster=eu, "one"`, "--alertmanager-label=account=123456789012",
			"--alertmanager-namespace-label=example.com/team", "--page-url=https://logs.example.com",
			"--alertmanager-token-file=/etc/podlapse/alertmanager-token/token", "--alertmanager-ca-file=/etc/podlapse/alertmanager-ca/ca.crt",
		})
		for name, secret := range map[string]string{"alertmanager-token": "token", "alertmanager-ca": "ca"} {
			assert.Contains(t, pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/etc/podlapse/" + name, ReadOnly: true})
			source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Optional: new(true)}}
			assert.Contains(t, pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		}
	}
}

func TestBadAlertValuesAreRefusedBeforeTheArchiverRestarts(t *testing.T) {
	const on = "archive.enabled=true,archive.alertmanager.url=http://a,"
	for values, message := range map[string]string{
		"archive.alertmanager.url=http://a":                         "needs the archive",
		on + "archive.alertmanager.url=alertmanager:9093":           "a URL such as",
		on + "archive.alertmanager.url={http://a,http://b:port}":    "a URL such as",
		on + "archive.alertmanager.url=http://a:65536":              "a URL such as",
		on + "archive.pageURL=https://me:secret@logs":               "no user or password",
		on + "archive.alertmanager.namespaceLabels={workload}":      "one label twice",
		on + "archive.alertmanager.namespaceLabels={a.team,a/team}": "one label twice",
		on + "archive.alertmanager.labels.my-cluster=a":             "my-cluster",
	} {
		out, err := exec.CommandContext(t.Context(), helm, "template", "chart", "--set="+values).CombinedOutput()
		require.Error(t, err, values)
		assert.Contains(t, string(out), message)
	}
}
