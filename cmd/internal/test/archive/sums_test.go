package archive

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/report"
)

// letList gives a user of another namespace the right to list the pods of this one.
func (k keeper) letList(namespace, user string) {
	meta := metav1.ObjectMeta{Namespace: k.Name, Name: "list-pods"}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}
	k.Apply(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: user}},
	})
}

func TestSumsOfFailures(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	k := r.keeper(t)
	cron := harness.CronJob(k.Name, "nightly")
	k.Apply(cron)
	var pods []*corev1.Pod
	for i, line := range []string{fmt.Sprintf(refused, 7), "", fmt.Sprintf(badTotal, 17), fmt.Sprintf(badTotal, 2048)} {
		pods = append(pods, k.run(cron, nightly{name: fmt.Sprint("nightly-", i+1), image: "shop", err: line}))
	}
	last := pods[len(pods)-1]
	signature := k.copies()[last.Name].Signature
	const shownLine = `AssertionError: the total of <b>order 2048</b> is wrong\a`

	t.Run("a report names failures by their lines, as text", func(t *testing.T) {
		k := k.in(t)
		assert.Contains(t, k.do("report").Stdout, shownLine+" (2 times)")
		row := itemsIn[report.Row](t, k.do("report -o json"))[0]
		assert.Equal(t, signature, row.Signature)
		assert.Equal(t, 3, row.FailingLine.Number)
		assert.Contains(t, row.Cause, "container main exited with 1")
		assert.Regexp(t, `^SIGNATURE .*\n`+signature+` +2 .* CronJob/nightly +AssertionError.*\n\w+ +1 .*connection refused\n$`,
			k.do("report --by Signature").Stdout)
		assert.Regexp(t, `^NODE .*\n`+kubelet.LogNode+` +4 +3 +75% +AssertionError.*\n$`, k.do("report --by node").Stdout)
		assert.Equal(t, "node/"+kubelet.LogNode+"\n", k.do("report --by node -o name").Stdout)
		for _, format := range []string{"wide", "json", "yaml", "custom-columns=LINE:.failingLine.text"} {
			stdout := k.do("report --by signature -o " + format).Stdout
			assert.Contains(t, stdout, seenTotal, format)
			assert.NotContains(t, stdout, "\a", format)
		}
		k.assertFails(2, "use signature or node", "report --by colour")
	})

	t.Run("a workload, by any of its names", func(t *testing.T) {
		k := k.in(t)
		k.Apply(harness.RunOf(cron, "nightly-5"))
		for _, name := range []string{"cronjob/nightly", "cj/nightly", "CronJob.batch/nightly", "job/nightly-2", "job/nightly-5", last.Name} {
			assert.Regexp(t, `^WORKLOAD .*\nCronJob/nightly +4 +3 .*\n\nSIGNATURE .*\n`+signature+` +2 .*Job/nightly-4 .*\n.*refused\n\n`+
				`FROM .*\n.* 4 +3 .*█\n$`, k.do("report "+name).Stdout, name)
		}
		assert.Equal(t, "Job/nightly-2 counts in the workload CronJob/nightly\n", k.do("report job/nightly-2").Stderr)
		whole := itemsIn[struct {
			report.Row
			Signatures []report.SignatureRow
		}](t, k.do("report cj/nightly -o json"))
		assert.Len(t, whole[0].Signatures, 2)
		assert.Len(t, whole[0].PeriodSeconds, report.UsualPeriods)
		assert.Contains(t, k.do("report cronjob/nighty").Stderr, "no run of CronJob/nighty")
		k.assertFails(1, "did you mean cronjob/nightly", "report job/nightly")
		k.assertFails(1, "there is no Pod/nighty .* lists the workloads", "report nighty")
		k.assertFails(2, "not -A", "report cj/nightly -A")
	})

	t.Run("names that differ in numbers are one workload, unless group-by says otherwise", func(t *testing.T) {
		k := r.keeper(t, "group-by=team")
		k.failed("build-pr-101-3fa9c1e")
		k.succeeded("build-pr-102-77d0b2a")
		grouped := archiving.Pod(k.Name, "build-pr-103-0c4e5d1")
		metav1.SetMetaDataLabel(&grouped.ObjectMeta, "team", "Shop")
		k.save(grouped, 0, "it worked\n")
		page, browser := r.page(r.Kubeconfig)
		for name, workload := range map[string]string{
			"pod/build-pr-*": "Pod/build-pr-*", "build-pr-102-77d0b2a": "Pod/build-pr-*", "group/team=shop": "Group/team=Shop",
		} {
			assert.Equal(t, workload, itemsIn[report.Row](t, k.do("report -o json "+name))[0].Workload)
		}
		assert.Contains(t, fetch(t, browser, http.MethodGet, page.Base+"/ns/"+k.Name+"/pod/build-pr-*").body, "build-pr-101-3fa9c1e")
		assert.Contains(t, fetch(t, browser, http.MethodGet, page.Base+"/ns/"+k.Name+"/group/team=Shop").body, grouped.Name)
	})

	t.Run("filters", func(t *testing.T) {
		k := k.in(t)
		assert.Equal(t, []string{last.Name, pods[2].Name}, namesIn(t, k.do("history -o json --signature", " "+signature+"\n")))
		assert.Equal(t, []string{"nightly-4", "nightly-3"}, namesIn(t, k.do("history -o json --runs --signature "+signature)))
		for _, line := range []string{"history -o json", "history -o json --runs"} {
			assert.Len(t, namesIn(t, k.do(line+" --node "+kubelet.LogNode)), 4, line)
			assert.Empty(t, namesIn(t, k.do(line+" --node elsewhere")), line)
			assert.Len(t, namesIn(t, k.do(line+" --ended-by Itself,kubelet")), 3, line)
			assert.Empty(t, namesIn(t, k.do(line+" --ended-by oom-killer")), line)
		}
		assert.Regexp(t, `^(nightly-[34]-bcdfg/main:.*\n){2}$`, k.do("grep starting --signature "+signature).Stdout)
		for _, line := range []string{"archive erase --confirm cronjob/nightly", "hold " + last.Name} {
			for _, flag := range []string{"--signature=" + signature, "--node=elsewhere", "--ended-by=kubelet"} {
				k.assertFails(2, "unknown flag", line, flag)
			}
		}
	})

	reports := []string{
		"report", "report -o json", "report -A -o json", "report --by signature -o json", "report --by signature -A -o wide",
		"report --by node -o json", "report --by node -A", "report cj/nightly", "report job/nightly-4 -o json",
	}
	t.Run("the line takes the right to read logs", func(t *testing.T) {
		k := k.in(t)
		reads := []string{"get pods", "list pods", "get jobs.batch", "list jobs.batch"}
		noLogs := k.as(k.User("no-logs", reads...))
		withLogs := k.as(k.User("with-logs", append(reads, "get pods/log")...))
		for _, line := range append(reports, "history -o json --signature "+signature, "history -o json --runs --ended-by itself") {
			assert.Contains(t, withLogs.do(line).Stdout, seenTotal, line)
			result := noLogs.do(line)
			assert.NotContains(t, result.Stdout+result.Stderr, seenTotal, line)
			assert.Contains(t, result.Stdout, "container main exited with 1", line)
		}
		for kubeconfig, isShown := range map[string]assert.ComparisonAssertionFunc{
			withLogs.kubeconfig: assert.Contains, noLogs.kubeconfig: assert.NotContains,
		} {
			page, browser := r.page(kubeconfig)
			for _, path := range []string{"/", "/ns/" + k.Name} {
				body := fetch(t, browser, http.MethodGet, page.Base+path).body
				isShown(t, body, seenTotal, path)
				assert.NotContains(t, body, "<b>order", path)
			}
		}

		theirs := r.keeper(t)
		theirs.save(archiving.Pod(theirs.Name, "theirs"), 1, nightly{err: fmt.Sprintf(badTotal, 555555)}.log())
		require.Equal(t, signature, theirs.copies()["theirs"].Signature)
		theirs.letList(k.Name, "with-logs")
		k.Await(func() error {
			if result := theirs.as(withLogs.kubeconfig).try("report"); result.Code != 0 {
				return fmt.Errorf("the right is not yet there: %s", result.Stderr)
			}
			return nil
		})
		for _, line := range []string{"report", "report --by signature", "report --by node", "history --signature " + signature} {
			assert.Contains(t, k.do(line+" -A -o json").Stdout, "order 555555", line)
			assert.NotContains(t, withLogs.do(line+" -A -o json").Stdout, "order 555555", line)
		}
		assert.Regexp(t, `(?m)^`+k.Name+` .*order 2048.*\n`+theirs.Name+` .*exited with 1$`, withLogs.do("report --by signature -A").Stdout)
	})

	t.Run("one who may read only logs cannot ask where or how a pod failed", func(t *testing.T) {
		onlyLogs := k.in(t).as(k.User("only-logs", "get pods/log"))
		for _, line := range []string{"history " + last.Name, "grep starting " + last.Name} {
			onlyLogs.do(line)
			for _, flag := range []string{"--node=" + kubelet.LogNode, "--node=elsewhere", "--signature=" + signature, "--ended-by=itself"} {
				result := onlyLogs.try(line, flag)
				assert.Regexp(t, "may not (get|list) pods", result.Stderr, flag)
				assert.Empty(t, result.Stdout, flag)
			}
		}
		onlyLogs.assertFails(1, "may not list pods", "report --by node")
	})

	t.Run("erase takes the line from every report", func(t *testing.T) {
		k := k.in(t)
		k.do("archive erase -A --confirm --grep", seenTotal)
		for _, line := range reports {
			assert.NotContains(t, k.do(line).Stdout, seenTotal, line)
		}
		assert.Empty(t, namesIn(t, k.do("history -o json --signature "+signature)))
		assert.Equal(t, 3, itemsIn[report.Row](t, k.do("report -o json"))[0].Failures)
	})
}
