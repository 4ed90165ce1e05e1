package week

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

func green(text string) string { return "\x1b[32m" + text + "\x1b[0m" }
func red(text string) string   { return "\x1b[1;31m" + text + "\x1b[0m" }
func cyan(text string) string  { return "\x1b[36m" + text + "\x1b[0m" }

var tables = []string{"orders", "customers", "invoices", "shipments", "returns", "products", "reviews", "carts"}

func (m *maker) lines(n int, line func(subject string, i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(tables[m.random.IntN(len(tables))], i) + "\n")
	}
	return text.String()
}

func (m *maker) backups() {
	cronJob := stamp.Ref{Kind: owners.CronJob, Name: "nightly-backup"}
	for night := range 7 {
		job := m.run(owners.Job, fmt.Sprint("nightly-backup-", night), m.hoursAgo(1.5+24*float64(night)), cronJob)
		text := cyan("==> dumping 1200 partitions") + "\n" + m.lines(1200, func(table string, i int) string {
			return fmt.Sprintf("%s dumped %s_p%04d, %d rows", green("ok"), table, i, m.random.IntN(90000))
		})
		if job.Name != LastNight {
			m.pod(job, job.Name+m.suffix(), step{"backup", text + green("uploaded 2.1 GiB") + "\n", 600, 0})
			continue
		}
		text += "\x1b[33mwarning: the server closed the connection; trying again\x1b[0m\n" + red(FailingLine) + "\n"
		for _, seconds := range []int{420, 380} {
			m.pod(job, job.Name+m.suffix(), step{"backup", text, seconds, 1})
			m.entries[len(m.entries)-1].Tag = "1.5"
		}
	}
}

func (m *maker) syncs() {
	cronJob := stamp.Ref{Kind: owners.CronJob, Name: "sync-inventory"}
	for hour := 1; hour < 7*24; hour += 2 {
		job := m.run(owners.Job, fmt.Sprint("sync-inventory-", 29480000-60*hour), m.hoursAgo(float64(hour)), cronJob)
		good := step{"sync", m.lines(12, func(table string, _ int) string { return "synced " + table }), 40, 0}
		bad := step{"sync", "GET /v2/stock\n" + red("error: dial tcp: connection refused") + "\n", 8, 2}
		isOutage := hour > 68 && hour < 80
		if isOutage || m.random.IntN(9) == 0 {
			m.pod(job, job.Name+m.suffix(), bad)
		}
		if !isOutage {
			m.pod(job, job.Name+m.suffix(), good)
		}
	}
}

func (m *maker) pipelines() {
	for n := range 56 {
		run := m.run(pipelineRun, "shop-ci"+m.suffix(), m.hoursAgo(float64(24*(n/8))+9+9*m.random.Float64()))
		run.Labels = map[string]string{"tekton.dev/pipeline": "shop-ci"}
		task := func(name string, steps ...step) {
			pod := m.pod(run, run.Name+"-"+name+"-pod", steps...)
			pod.Owners = slices.Insert(pod.Owners, 0, stamp.Ref{Kind: taskRun, Name: run.Name + "-" + name, UID: uuid.NewUUID()})
			pod.Labels = map[string]string{"tekton.dev/pipeline": "shop-ci", "tekton.dev/taskRun": pod.Owners[0].Name}
		}
		passed := m.lines(30, func(name string, i int) string { return fmt.Sprintf("%s shop/%s/part%d", green("ok  "), name, i) })
		test := step{"step-test", passed, 150, 0}
		if n%7 == 1 {
			test.text += red("--- FAIL: TestRefundKeepsTheTax") + "\n    refund_test.go:88: got 19.00, want 22.61\n" + red("FAIL") + "\n"
			test.exitCode = 1
		}
		task("clone", step{"step-clone", "cloned 4,102 files\n", 12, 0})
		task("test", step{"step-build", "built 3 programs\n", 60, 0}, test)
		if test.exitCode == 0 {
			task("publish", step{"step-push", "pushed 3 images\n", 45, 0})
		}
	}
}

func (m *maker) workflows() {
	cronWorkflow := stamp.Ref{Kind: "CronWorkflow.argoproj.io", Name: "etl"}
	for n := range 21 {
		run := m.run(workflow, fmt.Sprint("etl-", 1790000000-28800*n), m.hoursAgo(5+8*float64(n)), cronWorkflow)
		m.pod(run, run.Name+"-extract-1", step{"main", "read 48 files\n", 200, 0})
		if n != 3 && n != 12 {
			m.pod(run, run.Name+"-join-2", step{"main", "joined 48 files\n", 500, 0})
			continue
		}
		pod := m.pod(run, run.Name+"-join-2", step{"main", "joining 61 files\n", 300, 137})
		pod.Logs[0].Reason = "OOMKilled"
		pod.EndedBy = archive.ByOOMKiller
		pod.Cause = "container main ran out of memory (limit 2Gi)"
	}
}

func (m *maker) migrations() {
	for n := range 4 {
		job := m.run(owners.Job, "db-migrate"+m.suffix(), m.hoursAgo(14+37*float64(n)))
		if n != 1 {
			m.pod(job, job.Name+m.suffix(), step{"migrate", "applied 2 migrations\n", 20, 0})
			continue
		}
		pod := m.pod(job, job.Name+m.suffix(), step{"migrate", "", 600, 1})
		pod.Cause = `container migrate never started: secret "db-password" not found`
		pod.Logs[0] = archive.Log{Container: "migrate", State: archive.NeverStarted}
	}
}
