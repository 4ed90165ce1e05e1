package archiving

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/cmd/internal/testenv/kubelet"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

const (
	// AgentNode is the node whose stand-in writes log files too.
	AgentNode = "files"
	// AgentNamespace is apart from the install's, which allows only restricted pods.
	AgentNamespace = "podlapse-agents"
)

// Member is a process of podlapse with a Pod that stands for it, since agents and archivers find each other by their pods.
type Member struct {
	*harness.Process
	Pod *corev1.Pod
	// AgentAddress is where an archiver takes deliveries.
	AgentAddress string
	// Env is added to that of each start.
	Env []string

	rig     *Rig
	command func() *exec.Cmd
}

// AddAgentNode applies the chart's rights for the agent, and adds AgentNode.
func (r *Rig) AddAgentNode(ctx context.Context) error {
	r.LogDir = filepath.Join(r.scratch, "pods")
	if err := os.MkdirAll(r.LogDir, 0o750); err != nil {
		return err
	}
	r.Logs.WriteFiles(AgentNode, r.LogDir)
	if err := r.Apply(ctx, harness.Namespace(AgentNamespace, "")); err != nil {
		return err
	}
	if err := r.ApplyChart(ctx, "agent-rbac.yaml", "archive.enabled=true,archive.agent.namespace="+AgentNamespace); err != nil {
		return err
	}
	return r.Logs.AddNode(ctx, r.Client, AgentNode, corev1.ConditionTrue)
}

// AgentPod is harness.Pod on AgentNode.
func AgentPod(namespace, name string, settings ...string) *corev1.Pod {
	pod := harness.Pod(namespace, name, settings...)
	pod.Spec.NodeName = AgentNode
	return pod
}

func ownPod(namespace, selector, account, node string) *corev1.Pod {
	pod := harness.Pod(namespace, "")
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod.GenerateName = account + "-"
	pod.Labels, _ = labels.ConvertSelectorToLabelsMap(selector) // It is a constant.
	pod.Spec.ServiceAccountName = account
	pod.Spec.NodeName = node
	return pod
}

// AgentKubeconfig makes an agent's pod on a node, and returns the path of a kubeconfig with that pod's token.
func (r *Rig) AgentKubeconfig(ctx context.Context, node string) (*corev1.Pod, string, error) {
	pod := ownPod(AgentNamespace, delivery.AgentSelector, delivery.AgentAccount, node)
	pod, err := r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, "", err
	}
	kubeconfig, err := r.PodKubeconfig(ctx, pod)
	return pod, kubeconfig, err
}

// NewAgent prepares an agent for AgentNode, with an empty spool. program is empty for the test's own binary.
func (r *Rig) NewAgent(ctx context.Context, program string, flags ...string) (*Member, error) {
	pod, kubeconfig, err := r.AgentKubeconfig(ctx, AgentNode)
	if err != nil {
		return nil, err
	}
	args := []string{"agent", "--node=" + AgentNode, "--log-dir=" + r.LogDir, "--spool-dir=" + r.SpoolOf(pod)}
	command := func() *exec.Cmd { return asProgram(program, harness.Command(kubeconfig, append(args, flags...)...)) }
	return &Member{Pod: pod, rig: r, command: command}, os.Mkdir(kubelet.PodLogDir(r.LogDir, pod), 0o750)
}

// SpoolOf is the emptyDir of an agent's pod.
func (r *Rig) SpoolOf(agent *corev1.Pod) string { return filepath.Join(r.scratch, agent.Name) }

// NewReplica prepares an archiver that takes deliveries. program is empty for the test's own binary.
func (r *Rig) NewReplica(ctx context.Context, program string, flags ...string) (*Member, error) {
	address, err := harness.FreeAddress()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseInt(port, 10, 32)
	pod := ownPod(harness.InstallNamespace, delivery.ArchiverSelector, archiverName, kubelet.LogNode)
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: delivery.AgentPort, ContainerPort: int32(number)}}
	pod, err = r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	own := []string{
		"--pod=" + pod.Namespace + "/" + pod.Name, "--agent-namespace=" + AgentNamespace, "--agent-listen=" + address, "--spool-dir=" + r.scratch,
	}
	command := func() *exec.Cmd { return asProgram(program, r.Command(append(own, flags...)...)) }
	return &Member{Pod: pod, AgentAddress: address, rig: r, command: command}, nil
}

func asProgram(path string, cmd *exec.Cmd) *exec.Cmd {
	if path != "" {
		cmd.Path = path
	}
	return cmd
}

// Start starts the process, again if it has ended, and then has its pod turn ready.
func (m *Member) Start(ctx context.Context) error {
	cmd := m.command()
	cmd.Env = append(cmd.Env, m.Env...)
	process, err := m.rig.StartCommand(ctx, cmd)
	if err != nil {
		return err
	}
	m.Process = process
	return m.SetReady(ctx, corev1.ConditionTrue)
}

// SetReady does as a kubelet that has probed the pod.
func (m *Member) SetReady(ctx context.Context, ready corev1.ConditionStatus) error {
	now, _ := metav1.Now().MarshalJSON() // A time always encodes.
	patch := fmt.Appendf(nil,
		`{"status":{"phase":"Running","podIP":"127.0.0.1","conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%s}]}}`, ready, now)
	// The API server may be starting again.
	return harness.Await(ctx, func() error {
		_, err := m.rig.Client.CoreV1().Pods(m.Pod.Namespace).Patch(ctx, m.Pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// Crash kills the process, as its kubelet then reports.
func (m *Member) Crash(ctx context.Context) error {
	m.Kill()
	return m.SetReady(ctx, corev1.ConditionFalse)
}

// Delete stops the process with its grace, and then removes the pod.
func (m *Member) Delete(ctx context.Context) error {
	pods := m.rig.Client.CoreV1().Pods(m.Pod.Namespace)
	err := pods.Delete(ctx, m.Pod.Name, *metav1.NewDeleteOptions(60))
	m.Stop()
	return errors.Join(err, pods.Delete(ctx, m.Pod.Name, *metav1.NewDeleteOptions(0)))
}
