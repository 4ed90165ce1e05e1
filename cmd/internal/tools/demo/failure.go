package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

// The parts of what "make test" prints in a made-up shop. The verbs take what differs from run to run.
const (
	testsStart = `go: downloading github.com/jackc/pgx/v5 v5.7.1
go: downloading github.com/shopspring/decimal v1.4.0
go vet ./...
go test ./...
ok  	example.com/shop/api	0.%[1]d12s
ok  	example.com/shop/cart	0.0%[1]d1s
`
	checkoutPasses = "ok  \texample.com/shop/checkout\t0.2%[1]d4s\n"
	checkoutFails  = `--- FAIL: TestCheckout (0.0%[1]ds)
    checkout_test.go:88: total = 1999, want 2000
FAIL
FAIL	example.com/shop/checkout	0.2%[1]d7s
`
	databaseRefuses = `2030/01/2%[1]d 03:00:41 open the test database: dial tcp 10.96.4.1%[1]d:5432: connect: connection refused
FAIL	example.com/shop/checkout	0.0%[1]d3s
`
	makeFails = "FAIL\nmake: *** [Makefile:14: test] Error 1\n"
)

var otherPackages = strings.Fields("config coupons email inventory invoices orders payments search shipping tax users")

// night is one run of the tests.
type night struct{ image, commit, checkout string }

var nights = []night{
	{"shop:1.41", "9f2c1ab", databaseRefuses},
	{"shop:1.41", "9f2c1ab", databaseRefuses},
	{"shop:1.41", "9f2c1ab", checkoutPasses},
	{"shop:1.42", "3fa9c1e", checkoutFails},
	{"shop:1.42", "3fa9c1e", checkoutFails},
	{"shop:1.42", "3fa9c1e", checkoutFails},
}

func (n night) log(number int) string {
	text := testsStart + n.checkout
	for i, name := range otherPackages {
		text += fmt.Sprintf("ok  \texample.com/shop/%s\t0.%d%%[1]d8s\n", name, i%7)
	}
	if n.checkout != checkoutPasses {
		text += makeFails
	}
	return fmt.Sprintf(text, number)
}

func (d *demo) explainAFailure(ctx context.Context) error {
	d.step("Six nights of a CronJob's tests: two flakes, a pass, and then a new image. Each pod is saved and deleted")
	cronJob := harness.CronJob(namespace, "tests", "archive=finished", "delay=0")
	if err := d.cluster.Apply(ctx, cronJob); err != nil {
		return err
	}
	var job *batchv1.Job
	for i, n := range nights {
		job = harness.RunOf(cronJob.DeepCopy(), fmt.Sprint("tests-", 29466+i))
		if err := d.runTests(ctx, job, n, i+1); err != nil {
			return err
		}
	}
	err := harness.Await(ctx, func() error {
		saved := d.archive.Read(d.cluster.Kubeconfig, "history", "--runs", "cronjob/tests", "-n", namespace, "-o", "name")
		if strings.Count(saved.Stdout, "\n") < len(nights) {
			return errors.New("not every Job has been saved: " + saved.Stderr)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.read("report", "cronjob/tests"); err != nil {
		return err
	}
	d.step("Why did the last one fail?")
	return d.read("explain", "job/"+job.Name)
}

func (d *demo) runTests(ctx context.Context, job *batchv1.Job, n night, number int) error {
	spec := &job.Spec.Template.Spec
	spec.NodeName = archiving.AgentNode
	spec.Containers[0].Image = n.image
	spec.Containers[0].Env = []corev1.EnvVar{{Name: "GIT_SHA", Value: n.commit}}
	if err := d.cluster.Apply(ctx, job); err != nil {
		return err
	}
	pod, err := d.cluster.NewPodOf(ctx, namespace, "tests")
	if err != nil {
		return err
	}
	if _, err := kubelet.Run(ctx, d.cluster.Client, pod, time.Now()); err != nil {
		return err
	}
	d.archive.Logs.Start(pod, "main").Print(n.log(number)).Exit()
	time.Sleep(time.Second)
	if n.checkout == checkoutPasses {
		_, err = kubelet.Succeed(ctx, d.cluster.Client, pod, time.Now())
	} else {
		_, err = kubelet.Fail(ctx, d.cluster.Client, pod, 2, time.Now())
	}
	if err != nil {
		return err
	}
	return d.showDelete(ctx, pod)
}
