// Package node runs a real kubelet and containerd beside the control plane, for
// machines with no Docker. It needs root and cgroup v1.
//
// A kubelet changes kernel settings and cleans up what it takes for its own. So
// the caller runs itself again in private namespaces, where the machine is read-only.
package node

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	maxTime   = 20 * time.Minute
	maxMemory = 6 << 30
	// namePrefix starts the name of each sandbox's folder and cgroups.
	namePrefix = "podlapse-node-"
)

var (
	//go:embed keeper.sh
	keeperScript string
	//go:embed init.sh
	initScript string
)

// dir is the node's folder inside the sandbox, and empty outside.
var dir = os.Getenv("PODLAPSE_NODE_DIR")

// Inside reports whether this process is in the sandbox.
func Inside() bool { return dir != "" }

// Sandbox runs a command in private namespaces, under caps on time and memory.
// It can write to a folder of its own, and to writable. Nothing of it outlasts
// ctx or this process, and Sandbox fails if the machine is not as it was before.
func Sandbox(ctx context.Context, writable string, command ...string) error {
	if _, err := os.Stat("/sys/fs/cgroup/memory/memory.limit_in_bytes"); err != nil || os.Geteuid() != 0 {
		return errors.New("a node of our own needs root and cgroup v1; to use kind, see docs/contributing.md")
	}
	dir, err := os.MkdirTemp("", namePrefix)
	if err != nil {
		return err
	}
	before, err := machineState(filepath.Base(dir))
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	args := []string{"-c", keeperScript, "keeper", dir, fmt.Sprint(maxTime.Seconds()), fmt.Sprint(maxMemory), "sh", "-c", initScript, "init", dir, writable}
	keeper := exec.CommandContext(ctx, "sh", append(args, command...)...)
	// In a session of its own, it is still there to clean up when ours is killed.
	keeper.Stdout, keeper.Stderr, keeper.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return err
	}
	keeper.Cancel = lifeline.Close
	runErr := keeper.Run()
	after, err := machineState(filepath.Base(dir))
	if _, statErr := os.Stat(dir); statErr == nil {
		after = append(after, "the folder "+dir)
	}
	if changed := sets.New(before...).SymmetricDifference(sets.New(after...)); len(changed) > 0 {
		err = errors.Join(err, fmt.Errorf("%w: %s", ErrLeak, strings.Join(sets.List(changed), "; ")))
	}
	return errors.Join(runErr, err)
}

// ErrLeak means that the machine was not left as it was found.
var ErrLeak = errors.New("the machine has changed")

// stateScript prints what a node might change. A process that is left keeps its cgroup from going.
// The cgroups of other sandboxes, with all that is below them, are left to their own checks.
const stateScript = `set -e
cd /proc/sys
grep -r . vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys kernel/hostname net/ipv4/ip_forward
ip -brief link
ip route show table all
findmnt --list --noheadings --output TARGET,FSTYPE
find /sys/fs/cgroup -type d \( -name "$1" -o -name 'kubepods*' -o -name k8s.io \) -prune -print -o -name "$2*" -prune 2>/dev/null || true
ls -d /var/lib/kubelet /var/lib/cni /var/lib/containerd /var/log/pods /run/containerd 2>/dev/null || true`

func machineState(name string) ([]string, error) {
	out, err := exec.Command("sh", "-c", stateScript, "state", name, namePrefix).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("read the machine's state: %w: %s", err, out)
	}
	return strings.Split(string(out), "\n"), nil
}

// checkSandbox refuses to go on if a kubelet could reach beyond it.
func checkSandbox() error {
	if !Inside() {
		return errors.New("a node starts only inside Sandbox")
	}
	if out, err := exec.Command("ip", "route", "show", "default").Output(); err != nil || len(out) > 0 {
		return fmt.Errorf("the sandbox has a route out: %s (error: %w)", out, err)
	}
	const mayWrite = 2
	for _, path := range []string{"/", "/etc", "/proc/sys/vm/swappiness", "/proc/sys/kernel/panic"} {
		if syscall.Access(path, mayWrite) == nil {
			return fmt.Errorf("the sandbox can write to %s", path)
		}
	}
	if limit, err := os.ReadFile("/sys/fs/cgroup/memory/memory.limit_in_bytes"); string(limit) != fmt.Sprintln(maxMemory) {
		return fmt.Errorf("the sandbox has no cap on memory (error: %w)", err)
	}
	return nil
}
