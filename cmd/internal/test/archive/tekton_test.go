package archive

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/week"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

func TestTektonsDashboardReadsOnlyTaskRunsAndOnlyWithThePassword(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	named, other := r.Space(t, "true"), r.Space(t, "true")
	noon := time.Now().UTC().Add(-24 * time.Hour).Truncate(time.Hour)
	save := func(s *harness.Space, name string, kind stamp.Kind, at time.Time, state archive.State, text string) {
		require.NoError(t, writerFor(t, r, s).Add(t.Context(), week.Entry{Texts: []string{text}, Record: &archive.Record{
			Name: name, Owners: []stamp.Ref{{Kind: kind, Name: "build"}}, Outcome: archive.Failed, CreatedAt: at, FinishedAt: at.Add(time.Second),
			Logs: []archive.Log{{Container: "step-test", State: state, Cause: "a file was lost", StartedAt: at, FinishedAt: at}},
		}}))
	}
	long := strings.Repeat("2030-01-31T12:00:00Z ", 1000) + "\nno newline"
	save(named, "build-pod", "TaskRun.tekton.dev", noon, archive.Saved, long)
	save(named, "build-pod", "TaskRun.tekton.dev", noon.Add(time.Hour), archive.Partial, "again\n")
	save(named, "backup", "Job.batch", noon, archive.Saved, "not Tekton's\n")
	save(other, "build-pod", "TaskRun.tekton.dev", noon, archive.Saved, "another team's\n")

	const password = "0123456789abcdef"
	file := filepath.Join(t.TempDir(), "password")
	address, err := harness.FreeAddress()
	require.NoError(t, err)
	archiver := r.start("--tekton-listen="+address, "--tekton-password-file="+file, "--tekton-namespace="+named.Name)
	get := func(userinfo, path string) reply {
		return fetch(t, http.DefaultClient, http.MethodGet, "http://"+userinfo+address+"/"+path)
	}
	step := named.Name + "/build-pod/step-test"
	assert.Contains(t, archiver.Log(), "refused until its password is mended")
	assert.Equal(t, http.StatusServiceUnavailable, get("", step).code)
	for _, unfit := range []string{"", "short"} {
		require.NoError(t, os.WriteFile(file, []byte(unfit), 0o600))
		assert.Equal(t, http.StatusServiceUnavailable, get("tekton:"+unfit+"@", step).code)
	}

	require.NoError(t, os.WriteFile(file, []byte(password+"\r\n"), 0o600))
	for _, userinfo := range []string{"", "tekton:@", "tekton:" + password[1:] + "@", password + "@"} {
		assert.Equal(t, http.StatusUnauthorized, get(userinfo, step).code, userinfo)
	}
	const dashboard = "tekton:" + password + "@"
	newest := get(dashboard, step)
	assert.Equal(t, "[podlapse] the log is partial: a file was lost\nagain\n", newest.body)
	assert.Equal(t, "text/plain; charset=utf-8", newest.header.Get("Content-Type"))
	assert.Equal(t, newest.body, get(dashboard, "/"+step).body, "some Dashboards double the first slash")
	during := func(from time.Time) string {
		return step + "?startTime=" + from.Format(time.RFC3339) + "&completionTime=" + from.Add(time.Minute).Format(time.RFC3339)
	}
	assert.Equal(t, long, get(dashboard, during(noon)).body, "the times choose among pods of one name")
	saveSidecar(t, r, named, noon)
	assert.Equal(t, "listening\n", get(dashboard, named.Name+"/served-pod/sidecar-db").body, "the attempt before Tekton stopped it")
	for path, code := range map[string]int{
		during(noon.Add(2 * time.Hour)):         http.StatusNotFound,
		step + "?startTime=noon":                http.StatusBadRequest,
		named.Name + "/build-pod/step-other":    http.StatusNotFound,
		named.Name + "/backup/step-test":        http.StatusNotFound,
		named.Name + "/..%2F..%2Fx/step-test":   http.StatusBadRequest,
		other.Name + "/build-pod/step-test":     http.StatusForbidden,
		"v1/namespaces/" + named.Name + "/pods": http.StatusNotFound,
	} {
		assert.Equal(t, code, get(dashboard, path).code, path)
	}
}

func writerFor(t *testing.T, r *rig, s *harness.Space) *week.Writer {
	namespace, err := r.Client.CoreV1().Namespaces().Get(t.Context(), s.Name, metav1.GetOptions{})
	require.NoError(t, err)
	writer, err := week.Open(t.Context(), r.Dir, r.Identity, namespace)
	require.NoError(t, err)
	return writer
}

// saveSidecar saves a pod whose sidecar Tekton has stopped by a restart.
func saveSidecar(t *testing.T, r *rig, s *harness.Space, at time.Time) {
	require.NoError(t, writerFor(t, r, s).Add(t.Context(), week.Entry{Texts: []string{"", "listening\n"}, Record: &archive.Record{
		Name: "served-pod", Labels: map[string]string{"tekton.dev/taskRun": "served"},
		Owners:  []stamp.Ref{{Kind: "TaskRun.tekton.dev", Name: "served"}},
		Outcome: archive.Failed, CreatedAt: at, FinishedAt: at.Add(time.Second),
		Logs: []archive.Log{{Container: "sidecar-db", Attempt: 2}, {Container: "sidecar-db", Attempt: 1, Previous: true}},
	}}))
}
