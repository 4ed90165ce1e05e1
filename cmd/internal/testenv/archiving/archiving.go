// Package archiving adds an archiver, under the chart's service account, and a
// node that serves logs to a harness.Cluster. It is apart from package harness,
// so that other tests do not link the archiver.
package archiving

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/certs"
	"podlapse.io/podlapse/cmd/internal/cli"
	"podlapse.io/podlapse/cmd/internal/command/archiver"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
)

const archiverName = "podlapse-archiver"

// BecomeArchiver goes beside harness.BecomePodlapse.
func BecomeArchiver() {
	harness.Become(archiverName, func(ctx context.Context) int {
		return cli.ArchiverMain(ctx, os.Args, os.Stdout, os.Stderr, archiver.NewCommand())
	})
}

// Rig is a cluster that is ready for an archiver.
type Rig struct {
	*harness.Cluster
	Logs *kubelet.LogServer
	// ArchiverConfig is the path of a kubeconfig with the archiver's token.
	ArchiverConfig string
	// Dir is the bucket, unless flags name another, and Address where the archiver listens.
	Dir, Address string
	// Identity is the cluster's in the bucket, unless flags name another.
	Identity string
	// LogDir has the log files of AgentNode.
	LogDir string

	scratch, certDir string
}

// New applies the chart's rights for the archiver. dir is a folder that the caller removes.
func New(ctx context.Context, cluster *harness.Cluster, dir string) (r *Rig, err error) {
	r = &Rig{Cluster: cluster, scratch: dir, Dir: filepath.Join(dir, "bucket"), certDir: filepath.Join(dir, "certs")}
	bundle, err := certs.New([]string{"127.0.0.1"}, time.Now(), 24*time.Hour)
	if err != nil {
		return nil, err
	}
	err = errors.Join(bundle.WriteDir(r.certDir), cluster.ApplyChart(ctx, "archive-rbac.yaml", "archive.enabled=true,runs.enabled=true"))
	if err != nil {
		return nil, err
	}
	system, err := cluster.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	r.Identity = string(system.UID)
	r.ArchiverConfig, err = cluster.ServiceAccountKubeconfig(ctx, harness.InstallNamespace, archiverName)
	if err != nil {
		return nil, err
	}
	if r.Address, err = harness.FreeAddress(); err != nil {
		return nil, err
	}
	r.Logs, err = kubelet.StartLogServer(ctx, cluster.Client)
	return r, err
}

// Flags returns the archiver's arguments, with more after them.
func (r *Rig) Flags(more ...string) []string {
	return append([]string{"--bucket=file://" + r.Dir, "--listen=" + r.Address, "--cert-dir=" + r.certDir, "--runs"}, more...)
}

// Command prepares an archiver. Its cloud SDKs have static keys, and ask no metadata address.
func (r *Rig) Command(flags ...string) *exec.Cmd {
	cmd := harness.Command(r.ArchiverConfig, r.Flags(flags...)...)
	cmd.Args[0] = archiverName
	cmd.Env = append(cmd.Env, S3Env()...)
	return cmd
}

// StartArchiver waits until it is ready.
func (r *Rig) StartArchiver(ctx context.Context, flags ...string) (*harness.Process, error) {
	return r.StartCommand(ctx, r.Command(flags...))
}

// CAFile vouches for the archiver.
func (r *Rig) CAFile() string { return filepath.Join(r.certDir, "ca.crt") }

// Read runs a command that reads the archive.
func (r *Rig) Read(kubeconfig string, args ...string) harness.Result {
	return harness.Run(harness.Command(kubeconfig, r.ReaderArgs(args...)...))
}

// ConfirmRetentions applies the shorter retentions that are waiting.
func (r *Rig) ConfirmRetentions() error {
	if result := r.Read(r.Kubeconfig, "archive", "erase", "--expired", "-A", "--confirm"); result.Code != 0 {
		return errors.New(result.Stderr)
	}
	return nil
}

// ReaderArgs adds the flags that lead a command to the archiver.
func (r *Rig) ReaderArgs(args ...string) []string {
	return append(args, "--archive-url=https://"+r.Address, "--archive-ca="+r.CAFile())
}

// Pod is harness.Pod on the node that serves logs.
func Pod(namespace, name string, settings ...string) *corev1.Pod {
	pod := harness.Pod(namespace, name, settings...)
	pod.Spec.NodeName = kubelet.LogNode
	return pod
}
