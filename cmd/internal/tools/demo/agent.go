package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

func (d *demo) startArchive(ctx context.Context) error {
	if err := d.archive.AddAgentNode(ctx); err != nil {
		return err
	}
	for _, prepare := range []func(context.Context, string, ...string) (*archiving.Member, error){d.archive.NewAgent, d.archive.NewReplica} {
		member, err := prepare(ctx, "")
		if err != nil {
			return err
		}
		if err := member.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

var crashLoop = []string{
	"applying 0042_add_index.sql\nerror: no space left on device\n",
	"error: the schema is locked by an earlier run\n",
	"error: the schema is locked by an earlier run\n",
	"error: the schema is locked by an earlier run\n",
}

func (d *demo) readACrashLoop(ctx context.Context) error {
	d.step("A pod with podlapse.io/archive=failed crashes four times. It is saved, and then deleted")
	d.say("The stand-in writes a runtime's log files, and keeps only the last two attempts, as a kubelet does.")
	pod := archiving.AgentPod(namespace, "migrate", "archive=failed", "delay=0")
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	if err := d.cluster.Apply(ctx, pod); err != nil {
		return err
	}
	if err := d.crash(ctx, pod); err != nil {
		return err
	}
	if err := d.showDelete(ctx, pod); err != nil {
		return err
	}
	err := errors.Join(d.read("explain", pod.Name), d.read("logs", pod.Name))
	d.step("The cause was in the first attempt, which its node removed long ago")
	return errors.Join(err, d.read("logs", pod.Name, "--attempt", "1"))
}

// read shows a command that reads the archive.
func (d *demo) read(command, subject string, flags ...string) error {
	args := append([]string{command, subject, "-n", namespace}, flags...)
	return d.show(d.archive.Read(d.cluster.Kubeconfig, args...), args...)
}

func (d *demo) crash(ctx context.Context, pod *corev1.Pod) error {
	client := d.cluster.Client
	_, err := kubelet.Run(ctx, client, pod, time.Now())
	var attempts []*kubelet.Attempt
	for i, text := range crashLoop {
		attempts = append(attempts, d.archive.Logs.Start(pod, "main").Print(text).Exit())
		if i > 0 && err == nil {
			_, err = kubelet.Restart(ctx, client, pod, 1, time.Now())
		}
		time.Sleep(time.Second)
		if i > 0 && i < len(crashLoop)-1 {
			attempts[i-1].Remove()
		}
	}
	if err != nil {
		return fmt.Errorf("play the crash loop: %w", err)
	}
	_, err = kubelet.Fail(ctx, client, pod, 1, time.Now())
	return err
}
