package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/server/register"
	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	root  = "../../../.."
	chart = root + "/manifests/chart"
	// namespace is not the default one, so that a name left unchanged in a template shows.
	namespace = "ops"
)

var (
	// shared holds a Helm release with testdata/values.yaml. Each test starts the processes that it needs.
	shared *harness.Cluster
	build  = harness.Kind{Group: "example.com", Version: "v1", Name: "Build", Plural: "builds"}
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	if err := withRelease(context.Background(), func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withRelease(ctx context.Context, run func()) (err error) {
	plane, err := startPlane(ctx, "validatingadmissionpolicy-status-controller")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	shared = &harness.Cluster{Plane: plane}
	if shared.WebhookAddress, err = harness.FreeAddress(); err != nil {
		return err
	}
	if err := installRelease(plane); err != nil {
		return err
	}
	if err := redirectWebhooks(ctx); err != nil {
		return err
	}
	run()
	return nil
}

func startPlane(ctx context.Context, controllers ...string) (*controlplane.Plane, error) {
	// The API server then looks for a Service's endpoints, finds none, and dials no cluster address.
	flags := []string{"--enable-aggregator-routing=true"}
	plane, err := controlplane.Start(ctx, controlplane.Options{Controllers: controllers, APIServerFlags: flags})
	if err != nil {
		return nil, err
	}
	if err := plane.InstallCRDs(ctx, build.CRD(),
		controlplane.CRD("monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors"),
		controlplane.CRD("monitoring.coreos.com", "v1", "PrometheusRule", "prometheusrules"),
	); err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return plane, nil
}

// installRelease follows "Your own certificate" in docs/install.md.
func installRelease(plane *controlplane.Plane) error {
	if _, err := tool(plane, "", "kubectl", "create", "namespace", namespace); err != nil {
		return err
	}
	secret := harness.Run(harness.Command("", "certs", "-n", namespace, "--host=127.0.0.1"))
	if _, err := tool(plane, secret.Stdout, "kubectl", "apply", "--server-side", "-f-"); err != nil {
		return fmt.Errorf("%w%s", err, secret.Stderr)
	}
	_, err := tool(plane, "", "helm", "install", "podlapse", chart, "-n", namespace, "-f", "testdata/values.yaml")
	return err
}

// redirectWebhooks stands in for the Service, and keeps the CA bundle that the chart found.
func redirectWebhooks(ctx context.Context) error {
	client := shared.Client.AdmissionregistrationV1()
	mutating, err := client.MutatingWebhookConfigurations().Get(ctx, register.Name, get)
	if err != nil {
		return err
	}
	validating, err := client.ValidatingWebhookConfigurations().Get(ctx, register.Name, get)
	if err != nil {
		return err
	}
	for i := range mutating.Webhooks {
		toLoopback(&mutating.Webhooks[i].ClientConfig)
	}
	for i := range validating.Webhooks {
		toLoopback(&validating.Webhooks[i].ClientConfig)
	}
	if _, err := client.MutatingWebhookConfigurations().Update(ctx, mutating, metav1.UpdateOptions{}); err != nil {
		return err
	}
	_, err = client.ValidatingWebhookConfigurations().Update(ctx, validating, metav1.UpdateOptions{})
	return err
}

// tool runs kubectl or helm.
func tool(plane *controlplane.Plane, stdin, name string, args ...string) (harness.Result, error) {
	path, err := controlplane.Tool(name)
	if err != nil {
		return harness.Result{}, err
	}
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig), strings.NewReader(stdin)
	result := harness.Run(cmd)
	if result.Code != 0 {
		return result, fmt.Errorf("%s %q exited with %d: %s", name, args, result.Code, result.Stderr)
	}
	return result, nil
}

// quietly runs a tool that must neither fail nor warn, and returns its output.
func quietly(t *testing.T, plane *controlplane.Plane, stdin, name string, args ...string) string {
	t.Helper()
	result, err := tool(plane, stdin, name, args...)
	require.NoError(t, err)
	require.Empty(t, result.Stderr, "%s %q", name, args)
	return result.Stdout
}
