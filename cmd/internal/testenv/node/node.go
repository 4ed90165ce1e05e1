package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/controlplane"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

// Node is a cluster of one node. It ends with the sandbox.
type Node struct {
	*controlplane.Plane
	kubelet, runtime *exec.Cmd
}

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = %q, conf_dir = %q}
`

const networkConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "gateway": "10.244.0.1", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

// With protectKernelDefaults a kubelet stops where it would else write a setting.
// The short periods only save the tests time.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
clusterDNS: [127.0.0.1]
volumePluginDir: /var/lib/kubelet/volume-plugins
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
syncFrequency: 10s
volumeStatsAggPeriod: 2s
`

// Start returns when the node takes pods. It imports the archives, one of which
// must hold pauseImage: an image that does nothing until it is stopped.
func Start(ctx context.Context, pauseImage string, archives ...string) (*Node, error) {
	if err := checkSandbox(); err != nil {
		return nil, err
	}
	containerd, err := controlplane.Tool("containerd")
	if err != nil {
		return nil, err
	}
	tools := filepath.Dir(containerd)
	err = errors.Join(os.Setenv("PATH", tools+":"+os.Getenv("PATH")),
		os.WriteFile(filepath.Join(dir, "containerd.toml"), fmt.Appendf(nil, containerdConfig, pauseImage, tools, dir), 0o600),
		os.WriteFile(filepath.Join(dir, "pods.conflist"), []byte(networkConfig), 0o600),
		os.WriteFile(filepath.Join(dir, "kubelet.yaml"), []byte(kubeletConfig), 0o600))
	n := &Node{}
	if err := errors.Join(err, n.startRuntime()); err != nil {
		return nil, err
	}
	if n.Plane, err = startPlane(ctx); err != nil {
		return nil, err
	}
	for _, archive := range archives {
		if out, err := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "import", archive).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("import %s: %w: %s", archive, err, out)
		}
	}
	if _, err := launch("kube-scheduler", "--kubeconfig="+n.Kubeconfig, "--leader-elect=false", "--secure-port=0"); err != nil {
		return nil, err
	}
	return n, n.RestartKubelet(ctx)
}

func (n *Node) startRuntime() (err error) {
	n.runtime, err = launch("containerd", "--config="+filepath.Join(dir, "containerd.toml"))
	return err
}

// PlaneAddress is where the node's pods reach what runs beside the control plane.
const PlaneAddress = "10.0.0.1"

// Vanish kills the kubelet, one container and the runtime, so that none of them can say a word.
func (n *Node) Vanish(ctx context.Context, containerID string) error {
	kill(n.kubelet)
	id := strings.TrimPrefix(containerID, "containerd://")
	out, err := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", id).CombinedOutput()
	kill(n.runtime)
	if err != nil {
		return fmt.Errorf("kill a container: %w: %s", err, out)
	}
	return nil
}

// Return follows Vanish, and waits until the node takes pods.
func (n *Node) Return(ctx context.Context) error {
	earlier := runtimeStarts()
	if err := n.startRuntime(); err != nil {
		return err
	}
	// A kubelet ends if the runtime has not yet recovered its containers, and that answers other requests before it has.
	err := harness.Await(ctx, func() error {
		if runtimeStarts() == earlier {
			return errors.New("containerd does not serve the CRI yet")
		}
		return nil
	})
	return errors.Join(err, n.RestartKubelet(ctx))
}

// runtimeStarts counts the line with which the CRI service ends its start.
func runtimeStarts() int {
	log, _ := os.ReadFile(filepath.Join(dir, "containerd.log")) // With no log there has been none.
	return strings.Count(string(log), "Start streaming server")
}

func kill(process *exec.Cmd) {
	// It may have ended already.
	_ = process.Process.Kill()
	_ = process.Wait()
}

func startPlane(ctx context.Context) (*controlplane.Plane, error) {
	return controlplane.Start(ctx, controlplane.Options{Address: PlaneAddress, Controllers: []string{"*"}, APIServerFlags: []string{
		"--advertise-address=" + PlaneAddress, "--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=",
		// With no kube-proxy, a call to a Service must go straight to one of its pods.
		"--enable-aggregator-routing=true", "--kubelet-preferred-address-types=InternalIP",
	}})
}

func launch(tool string, args ...string) (*exec.Cmd, error) {
	log, err := os.OpenFile(filepath.Join(dir, tool+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(tool, args...)
	cmd.Stdout, cmd.Stderr = log, log
	return cmd, cmd.Start()
}

// RestartKubelet kills the kubelet, if it runs, starts it, and waits until the node takes pods.
func (n *Node) RestartKubelet(ctx context.Context) (err error) {
	if n.kubelet != nil {
		kill(n.kubelet)
	}
	if n.kubelet, err = launch("kubelet", "--config="+filepath.Join(dir, "kubelet.yaml"), "--kubeconfig="+n.Kubeconfig, "--node-ip=10.244.0.1"); err != nil {
		return err
	}
	return harness.Await(ctx, func() error {
		if node, err := n.Client.CoreV1().Nodes().Get(ctx, "node", metav1.GetOptions{}); err != nil || len(node.Spec.Taints) > 0 {
			return errors.Join(errors.New("the node is not ready"), err)
		}
		return n.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes/node/proxy/healthz").Do(ctx).Error()
	})
}

// Logs returns the end of the kubelet's and containerd's logs, which go with the sandbox.
func Logs() string {
	out, _ := exec.Command("tail", "-n", "8", filepath.Join(dir, "kubelet.log"), filepath.Join(dir, "containerd.log")).CombinedOutput()
	return string(out)
}
