package archive

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// endWith fails a pod with a termination message, which its record quotes.
func (k keeper) endWith(pod *corev1.Pod, message string) *corev1.Pod {
	pod.Status.Phase = corev1.PodFailed
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: 1, Reason: "Error", Message: message, ContainerID: "containerd://1",
		StartedAt: *pod.Status.StartTime, FinishedAt: metav1.Now(),
	}}
	return k.Must(k.Pods.UpdateStatus(k.t.Context(), pod, metav1.UpdateOptions{}))
}

// leakEverywhere saves a pod for each place in which a secret can be, and returns what erase is to say of each.
func (k keeper) leakEverywhere(secret string) map[string]string {
	k.save(archiving.Pod(k.Name, "printed"), 1, "error: bad token "+secret+"\n")
	k.save(archiving.Pod(k.Name, "overdrawn"), 0, "using "+secret+"\rdone                          \n")
	k.save(archiving.Pod(k.Name, "coloured"), 0, secret[:4]+"\x1b[31m"+secret[4:]+"\x1b[0m\n")
	argument := archiving.Pod(k.Name, "argument")
	argument.Spec.Containers[0].Args = []string{"--token=" + secret}
	k.save(argument, 0, "quiet\n")

	pod, log := k.r.running(k.Space, "message")
	log.Exit()
	k.AwaitGone(k.endWith(pod, "refused "+secret))
	pod, log = k.r.running(k.Space, "event")
	log.Exit()
	warn(k.Space, pod, "v1", "Pod", "Unhealthy", "the probe sent "+secret)
	k.AwaitGone(k.Fail(pod))
	return map[string]string{
		"printed": "found in the log of main", "overdrawn": "found in the log of main", "coloured": "found in the log of main",
		"argument": "found in the manifest", "message": "found in the (manifest|record)", "event": "found in the Events",
	}
}

func TestWhatEraseTakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, (*harness.Cluster).InstallEngines)
	archiver := r.start()

	t.Run("no selection is refused, nor is one that a script has left empty", func(t *testing.T) {
		k := r.keeper(t)
		k.failed("bystander")
		k.assertFails(2, "say what to erase", "archive erase --confirm")
		k.assertFails(2, "say what to erase", "archive erase -A --confirm --include-held --limit 5")
		k.assertFails(2, "no other selection", "archive erase bystander --expired --confirm")
		k.assertFails(2, "--grep", "archive erase --confirm --grep (")
		for _, flag := range []string{"--grep", "--selector", "--uid", "--outcome", "--since", "--until"} {
			k.assertFails(2, flag, "archive erase bystander --confirm", flag, "")
		}
		k.assertFails(2, "name", "archive erase --outcome failed --confirm", "")
		k.assertFails(2, "name", "archive erase --outcome failed --confirm job/")
		assert.Nil(t, k.copies()["bystander"].Erased)
	})

	t.Run("a secret, wherever it is", func(t *testing.T) {
		// JSON escapes some of it.
		const secret, tail = `tok_"<&>\Zx81Qm7w`, "Zx81Qm7w"
		k := r.keeper(t)
		k.failed("bystander")
		places := k.leakEverywhere(secret)
		other := r.keeper(t)
		other.save(archiving.Pod(other.Name, "elsewhere"), 0, secret+"\n")
		leaks := filesWith(r.Dir, tail)
		require.Greater(t, len(leaks), len(places)+1, "the index quotes some too")

		preview := k.do("archive erase -F --grep", secret)
		assert.Regexp(t, `^6 copies would be erased \(.*\), of 7 searched; add --confirm to erase\n$`, preview.Stderr)
		for name, why := range places {
			assert.Regexp(t, "(?m)^"+name+" +Pod .* preview +"+why+"$", preview.Stdout)
		}
		assert.Len(t, k.selects("-i --grep zx81q[l-n]"), len(places))
		assert.Empty(t, k.selects("--grep zx81"))
		k.assertFails(1, "stopped at its limit of 3", "archive erase --limit 3 --grep "+tail)
		k.do("archive erase --limit 7 --grep " + tail)
		assert.Equal(t, secret+"\n", other.do("logs elsewhere").Stdout)

		items := itemsIn[api.EraseItem](t, k.do("archive erase -A --confirm -o json -F --grep", secret))
		assert.Empty(t, filesWith(r.Dir, tail))
		assert.Len(t, items, len(places)+1)
		for _, item := range items {
			assert.Equal(t, api.Erased, item.Result, item.Name)
		}
		tombstone := k.copies()["printed"]
		assert.Equal(t, archive.Failed, tombstone.Outcome)
		assert.WithinDuration(t, time.Now(), tombstone.Erased.At, time.Minute)
		assert.Regexp(t, "printed +Failed .* erased .*erased by "+tombstone.Erased.By, k.do("history").Stdout)
		assert.NotContains(t, k.do("report -o json").Stdout, tail)
		assert.Equal(t, "it broke\n", k.do("logs bystander").Stdout)
		k.assertFails(1, "was erased by", "history printed --manifest")
		k.assertFails(1, "was erased by", "hold printed")

		assert.Regexp(t, `"erasing".*"user":"`+tombstone.Erased.By+`".*printed`, archiver.Log())
		assert.NotContains(t, archiver.Log(), tail)
	})

	t.Run("by name, by run and by filter", func(t *testing.T) {
		k := r.keeper(t)
		cron := harness.CronJob(k.Name, "nightly")
		k.Apply(cron)
		for _, name := range []string{"nightly-1", "nightly-2"} {
			remove(t, k.Space, k.failedJob(harness.RunOf(cron, name), "it broke\n"))
		}
		labelled := archiving.Pod(k.Name, "labelled")
		labelled.Labels = map[string]string{"team": "a"}
		labelled = k.save(labelled, 0, "fine\n")
		first := []string{"nightly-1", "nightly-1-pod"}
		both := append([]string{"nightly-2", "nightly-2-pod"}, first...)
		for selection, want := range map[string][]string{
			"labelled": {"labelled"}, "-l team=a": {"labelled"}, "--uid " + string(labelled.UID): {"labelled"},
			"--outcome succeeded": {"labelled"}, "labelled --outcome failed": nil, "--until 1h": nil, "never-was": nil,
			"job/nightly-1": first, "nightly-1-pod": {"nightly-1-pod"}, "cronjob/nightly": both, "--since 1h --outcome failed": both,
			"cronjob/nightly --grep broke": {"nightly-1-pod", "nightly-2-pod"}, "cronjob/nightly --grep fine": nil,
		} {
			assert.ElementsMatch(t, want, k.selects(selection), selection)
		}

		k.do("hold job/nightly-2")
		result := k.try("archive erase cronjob/nightly --confirm")
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, `^2 copies erased .*, 2 held, which --include-held would take\n$`, result.Stderr)
		assert.Equal(t, "it broke\n", k.do("logs nightly-2-pod").Stdout)
		result = k.do("archive erase cronjob/nightly --include-held --confirm")
		assert.Regexp(t, `^2 copies erased .*, 2 erased before\n$`, result.Stderr)

		before := contentsOf(r.Dir)
		assert.Regexp(t, `^0 copies erased .*, 4 erased before\n$`, k.do("archive erase cronjob/nightly --confirm").Stderr)
		k.do("hold job/nightly-2")
		assert.Equal(t, before, contentsOf(r.Dir), "a repeated request changes nothing")
	})

	t.Run("a run that quotes its pod goes with it, and all commands say what is left", func(t *testing.T) {
		const secret = "tok_7Qm81Zxw"
		k := r.keeper(t)
		task := harness.TaskRun.New(k.Name, "deploy")
		k.Apply(task)
		pod := harness.OwnedBy(task, archiving.Pod(k.Name, "deploy-pod", "wait-for-owner=false"))
		pod = k.save(pod, 1, "refused "+secret+"\n")
		ended := harness.WithTektonStatus(task, metav1.ConditionFalse, time.Now())
		require.NoError(t, unstructured.SetNestedField(ended.Object, secret, "status", "result"))
		k.Apply(ended)
		k.awaitCopy("deploy", func(*archive.Record) bool { return true })

		const expiry = `Archive: +its copy expires in \d+d, at .*: retention 30d, from `
		assert.Regexp(t, expiry, k.do("explain deploy-pod").Stdout)
		assert.Regexp(t, expiry, k.do("explain taskrun/deploy").Stdout)
		page, user := r.page(r.Kubeconfig)
		address := page.Base + "/ns/" + k.Name + "/pod/deploy-pod"
		assert.Regexp(t, `(?s)Its copy expires in \d+d.*retention 30d.*hold deploy-pod --uid `+string(pod.UID),
			fetch(t, user, http.MethodGet, address).body)

		assert.ElementsMatch(t, []string{"deploy", "deploy-pod"}, k.selects("deploy-pod --confirm"))
		assert.Empty(t, filesWith(r.Dir, secret))
		k.assertFails(1, "no log: erased: by ", "logs deploy-pod")
		assert.Regexp(t, `(?s)^Pod/deploy-pod failed .*: its cause was erased\n.*its copy in the archive was erased by `,
			k.do("explain deploy-pod").Stdout)
		assert.Contains(t, fetch(t, user, http.MethodGet, address).body, "its copy in the archive was erased by ")
		assert.Equal(t, "deploy-pod", k.copies()["deploy"].Culprit.Pod)
	})

	t.Run("it says what will stay, and what is still to be saved", func(t *testing.T) {
		k := r.keeper(t)
		k.succeeded("of-alice-smith")
		assert.Regexp(t, "warning: .*tombstone.*"+k.Name+"/of-alice-smith", k.do("archive erase --grep alice").Stderr)

		job := harness.Job(k.Name, "retrying")
		k.Apply(job)
		k.save(harness.OwnedBy(job, archiving.Pod(k.Name, "first-try")), 1, "it broke\n")
		warnings := k.do("archive erase first-try -o jsonpath={.warnings}").Stdout
		assert.Contains(t, warnings, "the run of "+k.Name+"/first-try has not ended")
		assert.Contains(t, warnings, "also in the manifest of Job/retrying")
	})

	t.Run("a log that cannot be searched is an error, and can be erased by name", func(t *testing.T) {
		k := r.keeper(t)
		pod := k.failed("damaged")
		require.NoError(t, r.zipOf(t, r.record(k.Space, pod)).Damage(firstLog, 12, 16))
		k.assertFails(1, "error: 1 could not be searched", "archive erase --grep ghp_")
		assert.Equal(t, []string{pod.Name}, k.selects("damaged --confirm"))
		k.do("archive erase --grep ghp_")
	})

	t.Run("usage is what the files take", func(t *testing.T) {
		k := r.keeper(t, "retention=90d")
		cron := harness.CronJob(k.Name, "chatty")
		k.Apply(cron)
		k.failedJob(harness.RunOf(cron, "chatty-1"), bulkyLog(100<<10))
		k.succeeded("alone")
		k.do("hold alone")
		sizes := map[bool]int64{}
		folder, err := r.FolderOf(t.Context(), k.Name)
		require.NoError(t, err)
		for path, data := range contentsOf(folder + "/copies") {
			sizes[strings.Contains(path, "chatty")] += int64(len(data))
		}

		rows := itemsIn[api.UsageRow](t, k.do("archive usage -o json"))
		require.Len(t, rows, 2)
		assert.Equal(t, []int64{sizes[true], sizes[false]}, []int64{rows[0].Bytes, rows[1].Bytes})
		assert.Equal(t, k.copies()["alone"].FinishedAt, rows[1].Oldest)
		table := k.do("archive usage")
		assert.Regexp(t, `^WORKLOAD +COPIES +HELD +SIZE +OLDEST +RETENTION\n`, table.Stdout)
		assert.Regexp(t, `(?i)\ncronjob/chatty +2 +0 +\d+ KiB .* 90d\n\S*alone +1 +1 `, table.Stdout)
		assert.Contains(t, table.Stderr, "3 copies in all")

		var total int64
		all := itemsIn[api.UsageRow](t, k.do("archive usage -A -o json"))
		for _, row := range all {
			total += row.Bytes
		}
		for path, data := range contentsOf(r.Root()) {
			if strings.Contains(path, "/copies/") {
				total -= int64(len(data))
			}
		}
		assert.Zero(t, total)
		assert.Equal(t, k.Name, all[0].Namespace, "the largest is first")
		assert.Equal(t, 3, all[0].Copies)
		assert.Contains(t, r.keeper(t).do("archive usage").Stderr, "nothing there")
	})
}
