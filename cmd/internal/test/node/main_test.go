//go:build node

package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/image"
	testnode "podlapse.io/podlapse/cmd/internal/testenv/node"
)

var (
	kubeconfig     = flag.String("cluster", "", "Kubeconfig of a cluster to use in place of a node of our own. KUBECONFIG is never read")
	loadImage      = flag.String("load-image", "", "With -cluster: a command that loads the image archive which is appended to it")
	restartCommand = flag.String("restart-kubelet", "", "With -cluster: a command that restarts the kubelet")
	update         = flag.Bool("update", false, "Record the pods' endings as golden files")
	// prepared is set for the run inside the sandbox, which can build nothing.
	prepared = flag.String("prepared", "", "Folder with the images, the plugin and the released source")
)

const (
	root = "../../../.."
	// released is the commit from which the upgrade starts.
	released = "9aca99d"
	// A registry on loopback that does not exist, so that nothing is ever pulled in their place.
	repository = "localhost:1/podlapse"
	taskImage  = "localhost:1/task:1"
)

var (
	cluster        *harness.Cluster
	restartKubelet func(context.Context) error
	// ownNode is nil on a cluster that was given.
	ownNode *testnode.Node
)

func TestMain(m *testing.M) {
	harness.BecomePodlapse()
	archiving.BecomeArchiver()
	flag.Parse()
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	if testnode.Inside() {
		return runOnOwnNode(ctx, m)
	}
	if (*kubeconfig == "") != (*loadImage == "") || (*kubeconfig == "") != (*restartCommand == "") {
		return errors.New("NODE_KUBECONFIG, NODE_LOAD_IMAGE and NODE_RESTART_KUBELET go together")
	}
	if *prepared, err = os.MkdirTemp("", "podlapse-images-"); err != nil {
		return err
	}
	defer os.RemoveAll(*prepared)
	if err := prepare(ctx); err != nil {
		return err
	}
	if *kubeconfig != "" {
		return runOnGivenCluster(ctx, m)
	}
	writable := *prepared
	if *update {
		writable, _ = filepath.Abs(goldenDir)
	}
	return testnode.Sandbox(ctx, writable, append(os.Args, "-prepared="+*prepared)...)
}

func prepare(ctx context.Context) error {
	old := filepath.Join(*prepared, released)
	if err := shell(ctx, `mkdir "$2" && git -C "$1" archive -o "$2.tgz" `+released+` && tar -xzf "$2.tgz" -C "$2"`, root, old); err != nil {
		return err
	}
	if err := shell(ctx, `make -s -C "$1" install BINDIR="$2/bin"`, root, *prepared); err != nil {
		return err
	}
	task, previous := image.Podlapse(root, taskImage), image.Podlapse(old, repository+":"+released)
	task.Programs, previous.Programs = []string{"./cmd/internal/testenv/node/task"}, previous.Programs[:1]
	for i, spec := range []image.Spec{task, previous, image.Podlapse(root, repository+":"+appVersion())} {
		if err := spec.Write(ctx, filepath.Join(*prepared, fmt.Sprint(i, ".tar"))); err != nil {
			return err
		}
	}
	return nil
}

func appVersion() string {
	chart, _ := os.ReadFile(root + "/manifests/chart/Chart.yaml") // Helm reports a missing one.
	_, rest, _ := strings.Cut(string(chart), "appVersion: ")
	version, _, _ := strings.Cut(rest, "\n")
	return version
}

func archives() []string {
	paths, _ := filepath.Glob(filepath.Join(*prepared, "*.tar")) // Only a malformed pattern fails.
	return paths
}

func shell(ctx context.Context, script string, args ...string) error {
	if out, err := exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

func runOnOwnNode(ctx context.Context, m *testing.M) error {
	own, err := testnode.Start(ctx, taskImage, archives()...)
	if err == nil {
		cluster, restartKubelet = &harness.Cluster{Plane: own.Plane}, own.RestartKubelet
		ownNode = own
		err = runTests(m)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, testnode.Logs())
	}
	return nil
}

func runOnGivenCluster(ctx context.Context, m *testing.M) error {
	plane, err := controlplane.Connect(*kubeconfig)
	if err != nil {
		return err
	}
	cluster, restartKubelet = &harness.Cluster{Plane: plane}, func(ctx context.Context) error { return shell(ctx, *restartCommand) }
	defer cluster.Stop() //nolint:errcheck // It only removes a temporary folder.
	// The tests install and remove these, and would take someone's own along.
	for _, name := range []string{harness.InstallNamespace, "ci", "cert-manager"} {
		if _, err := plane.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("the cluster must be one to throw away, with no namespace %s", name), err)
		}
	}
	for _, archive := range archives() {
		if err := shell(ctx, *loadImage+` "$1"`, archive); err != nil {
			return err
		}
	}
	return runTests(m)
}

func runTests(m *testing.M) error {
	err := flag.Set("test.parallel", "32")
	if err == nil && m.Run() != 0 {
		return errors.New("the tests failed")
	}
	return err
}
