package archive

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/inspect/explain"
	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/changes"
)

func (k keeper) answer(name string) (a explain.Answer) {
	k.t.Helper()
	require.NoError(k.t, json.Unmarshal([]byte(k.do("explain -o json "+name).Stdout), &a))
	return a
}

// nightly is one run of a CronJob. It succeeds if it has no error.
type nightly struct {
	name, image, commit, err string
	settings                 []string
}

// log has its error in line 3, above what a look at its end would show.
func (n nightly) log() string {
	text := fmt.Sprintf("starting at %s\nloaded %d rows\n", time.Now().Format(time.StampMicro), len(n.name)*time.Now().Nanosecond())
	if n.err != "" {
		text += n.err + "\n"
	}
	return text + strings.Repeat("closing a connection\n", 15)
}

func (k keeper) run(cron *batchv1.CronJob, n nightly) *corev1.Pod {
	// Finishes have whole seconds, and their order matters.
	time.Sleep(time.Second)
	job := harness.RunOf(cron, n.name)
	k.Apply(job)
	pod := harness.OwnedBy(job, archiving.Pod(k.Name, n.name+"-bcdfg", n.settings...))
	pod.Spec.Containers[0].Image = n.image
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "GIT_SHA", Value: n.commit}, {Name: "REGION", Value: "unchanged-region"}}
	if n.err == "" {
		pod = k.r.ran(k.Space, pod, 0, n.log())
		finish(k.t, k.Space, job, "")
	} else {
		pod = k.r.ran(k.Space, pod, 1, n.log())
		finish(k.t, k.Space, job, "BackoffLimitExceeded")
	}
	if len(n.settings) == 0 {
		k.AwaitGone(pod)
		k.awaitCopy(job.Name, func(*archive.Record) bool { return true })
	}
	return pod
}

const (
	refused  = "ERROR: dial tcp 10.0.0.%d:5432: connection refused"
	badTotal = "AssertionError: the \x1b[31mtotal\x1b[0m of <b>order %d</b> is wrong\a"
	// seenTotal is a part of badTotal that only the log has.
	seenTotal = "the total of"
)

func TestWhyItFailed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	k := r.keeper(t)
	cron := harness.CronJob(k.Name, "nightly")
	k.Apply(cron)
	var pods []*corev1.Pod
	for _, n := range []nightly{
		{name: "nightly-1", image: "shop:1.41", commit: "first-commit", err: fmt.Sprintf(refused, 7)},
		{name: "nightly-2", image: "shop:1.41", commit: "first-commit"},
		{name: "nightly-3", image: "shop:1.41", commit: "first-commit", err: fmt.Sprintf(refused, 218)},
		{name: "nightly-4", image: "shop:1.42", commit: "second-commit", err: fmt.Sprintf(badTotal, 17)},
		{name: "nightly-5", image: "shop:1.42", commit: "second-commit", err: fmt.Sprintf(badTotal, 2048)},
	} {
		pods = append(pods, k.run(cron, n))
	}
	last := pods[len(pods)-1]
	wantLine := &archive.FailingLine{Line: archive.Line{Number: 3, Text: "AssertionError: the total of <b>order 2048</b> is wrong\a"}}
	wantChanges := []changes.Change{{What: "image of main", From: "shop:1.41", To: "shop:1.42"}, {What: "env GIT_SHA"}}
	signature := k.copies()[last.Name].Signature

	t.Run("a run, its pod and their records give one answer", func(t *testing.T) {
		k := k.in(t)
		for _, name := range []string{"job/nightly-5", last.Name} {
			a := k.answer(name)
			assert.Equal(t, wantLine, a.FailingLine, name)
			assert.Contains(t, a.Excerpt, wantLine.Line)
			assert.Equal(t, 18, a.Excerpt[len(a.Excerpt)-1].Number)
			assert.Equal(t, signature, a.Signature)
			assert.Equal(t, 2, a.Seen.Count)
			assert.True(t, a.IsNew)
			assert.Equal(t, "nightly-2", a.LastSuccess.Name)
			assert.Equal(t, wantChanges, a.Changes)
		}
		for _, name := range []string{"nightly-5", last.Name} {
			assert.Equal(t, wantLine, k.copies()[name].FailingLine)
			assert.Equal(t, signature, k.copies()[name].Signature)
		}
		piped := harness.Command("", "explain", "--log", "-")
		piped.Stdin = strings.NewReader(k.do("logs job/nightly-5").Stdout)
		assert.Contains(t, harness.Run(piped).Stdout, signature)
	})

	t.Run("the answer comes first, and stays text", func(t *testing.T) {
		assert.Regexp(t, `^Job/nightly-5 failed .*: container main exited with 1 .*\n\n.*\n(?s:.*)`+
			`> +3  AssertionError: the total of <b>order 2048</b> is wrong\\a\n(?s:.*)`+
			`New: seen 2 times, first \d+s ago. Since Job/nightly-2, which passed:\n`+
			`  image of main   shop:1.41 -> shop:1.42\n  env GIT_SHA     changed\n(?s:.*)Timeline:`, k.in(t).do("explain job/nightly-5").Stdout)
		page, browser := r.page(r.Kubeconfig)
		for _, path := range []string{"job/nightly-5", "pod/" + last.Name} {
			body := fetch(t, browser, http.MethodGet, page.Base+"/ns/"+k.Name+"/"+path).body
			assert.Regexp(t, `id="failing-line".*`+html.EscapeString("<b>order 2048</b>"), body)
			assert.NotContains(t, body, "<b>order")
			assert.NotContains(t, body, "\a")
		}
	})

	t.Run("a flake is not new, and a first failure has no success before it", func(t *testing.T) {
		k := k.in(t)
		assert.Contains(t, k.do("explain job/nightly-3").Stdout, "ago. No change was found since Job/nightly-2, which passed.")
		assert.Contains(t, k.do("explain job/nightly-3").Stdout, "Not new: seen 2 times")
		assert.NotEqual(t, signature, k.answer("job/nightly-3").Signature)
		assert.Nil(t, k.answer("job/nightly-1").LastSuccess)
		assert.Equal(t, explain.Answer{}, k.answer("job/nightly-2"))
	})

	t.Run("only the new lines", func(t *testing.T) {
		k := k.in(t)
		result := k.do("logs job/nightly-5 --new-lines")
		assert.Equal(t, fmt.Sprintf(badTotal, 2048)+"\n", result.Stdout)
		assert.Contains(t, result.Stderr, "Job/nightly-2, which passed")
		k.assertFails(1, "no earlier run of CronJob/nightly that passed", "logs job/nightly-1 --new-lines")
	})

	t.Run("env values are not stored, and their digests not served", func(t *testing.T) {
		assert.Empty(t, filesWith(r.Dir, "-commit"))
		assert.Empty(t, filesWith(r.Dir, `\u0000`), "no manifest has a value's plain hash")
		stored, err := r.ZipsOf(k.copies()[last.Name].Object())[0].ReadFile("env.json")
		require.NoError(t, err)
		var env archive.EnvDigests
		require.NoError(t, json.Unmarshal(stored, &env))
		require.Len(t, env.Values, 2)
		for _, line := range []string{"history -o json", "history --manifest " + last.Name, "explain -o json " + last.Name} {
			assert.NotContains(t, k.in(t).do(line).Stdout, env.Values["main/GIT_SHA"], line)
		}
	})

	t.Run("a pod that is not saved gets the same answer when asked", func(t *testing.T) {
		k := k.in(t)
		unsaved := nightly{"nightly-6", "shop:1.42", "second-commit", fmt.Sprintf(badTotal, 2048), []string{"archive=never", "delay=1d"}}
		pod := k.run(cron, unsaved)
		for _, name := range []string{"job/nightly-6", pod.Name} {
			a := k.answer(name)
			assert.Equal(t, wantLine, a.FailingLine, name)
			assert.Equal(t, signature, a.Signature)
			assert.Equal(t, 3, a.Seen.Count)
			assert.Equal(t, wantChanges, a.Changes)
		}
		assert.NotContains(t, k.copies(), pod.Name)
	})

	t.Run("the line takes the right to read logs", func(t *testing.T) {
		reads := []string{"get pods", "list pods", "list events", "get jobs.batch", "list jobs.batch"}
		noLogs := k.in(t).as(k.User("no-logs", reads...))
		withLogs := k.in(t).as(k.User("with-logs", append(reads, "get pods/log")...))
		for _, line := range []string{
			"history -o json", "history -o json -A", "history -o json --runs",
			"history -o json --runs job/nightly-5", "history -o json " + last.Name,
			"explain job/nightly-5", "explain -o json job/nightly-5", "explain -o json " + last.Name, "explain -o json job/nightly-6",
		} {
			assert.Contains(t, withLogs.do(line).Stdout, seenTotal, line)
			result := noLogs.do(line)
			assert.NotContains(t, result.Stdout+result.Stderr, seenTotal, line)
		}
		assert.Equal(t, wantChanges, noLogs.answer("job/nightly-5").Changes)
		assert.Empty(t, noLogs.answer("job/nightly-6").Signature, "that of its cause would be another than a save gives")
		page, browser := r.page(noLogs.kubeconfig)
		for _, path := range []string{"", "/job/nightly-5", "/pod/" + last.Name} {
			assert.NotContains(t, fetch(t, browser, http.MethodGet, page.Base+"/ns/"+k.Name+path).body, seenTotal, path)
		}

		onlyLogs := k.User("only-logs", "get pods/log")
		path := fmt.Sprintf("/v1/namespaces/%s/pods/%s/%s", k.Name, last.Name, last.UID)
		for route, refused := range map[string]string{
			"/logs/main/failure": noLogs.kubeconfig, fmt.Sprintf("/since/%s/%s", pods[1].Name, pods[1].UID): onlyLogs,
		} {
			code, _ := r.get(refused, "", path+route)
			assert.Equal(t, http.StatusForbidden, code, route)
			code, _ = r.get(withLogs.kubeconfig, "", path+route)
			assert.Equal(t, http.StatusOK, code, route)
		}
	})

	t.Run("a run whose pods cannot be read has no signature", func(t *testing.T) {
		a := k.in(t).as(k.User("no-pods", "get jobs.batch", "list jobs.batch")).answer("job/nightly-5")
		assert.Empty(t, a.Signature)
		assert.Nil(t, a.Seen)
	})

	t.Run("an error before a kill is not quoted", func(t *testing.T) {
		k := r.keeper(t)
		k.save(archiving.Pod(k.Name, "killed"), 137, nightly{err: fmt.Sprintf(refused, 1)}.log())
		a := k.answer("killed")
		assert.Nil(t, a.FailingLine)
		assert.Equal(t, archive.Line{Number: 18, Text: "closing a connection"}, a.Excerpt[len(a.Excerpt)-1])
		assert.NotEmpty(t, a.Signature)
	})

	t.Run("erase takes the line", func(t *testing.T) {
		k := k.in(t)
		require.NotEmpty(t, filesWith(r.Dir, seenTotal))
		k.do("archive erase --confirm --grep", seenTotal)
		assert.Empty(t, filesWith(r.Dir, seenTotal))
		assert.Empty(t, filesWith(r.Dir, signature))
		assert.NotContains(t, k.do("explain job/nightly-5").Stdout, seenTotal)
		for _, name := range []string{"job/nightly-5", last.Name} {
			a := k.answer(name)
			assert.Empty(t, a.Signature, "all that was erased would share it")
			assert.Nil(t, a.Seen, name)
		}
	})
}
