//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

func TestMain(m *testing.M) {
	switch {
	case Inside():
		if err := checkSandbox(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case os.Getenv("PODLAPSE_SANDBOX_FOLDER") != "":
		_ = sleepInSandbox(context.Background(), os.Getenv("PODLAPSE_SANDBOX_FOLDER")) // It is killed.
	default:
		os.Exit(m.Run())
	}
}

// sleepInSandbox makes a cgroup and a mount, as a node does, and then writes the name of its folder.
func sleepInSandbox(ctx context.Context, folder string) error {
	return Sandbox(ctx, folder, "sh", "-ec", `mkdir /sys/fs/cgroup/memory/kubepods; mount -t tmpfs tmpfs $TMPDIR; sleep 60 &
		echo -n $PODLAPSE_NODE_DIR >`+folder+`/dir; sleep 60`)
}

func awaitFolder(t *testing.T, folder string) (own string) {
	require.NoError(t, harness.Await(t.Context(), func() error {
		name, err := os.ReadFile(filepath.Join(folder, "dir"))
		if own = string(name); own == "" {
			return errors.Join(errors.New("it has not started"), err)
		}
		return nil
	}))
	return own
}

func TestTheSandboxPassesItsOwnCheckAndTheMachineDoesNot(t *testing.T) {
	assert.NoError(t, Sandbox(t.Context(), t.TempDir(), os.Args[0]))
	assert.Error(t, checkSandbox())
}

func TestAFailureLeavesNothing(t *testing.T) {
	err := Sandbox(t.Context(), t.TempDir(), "sh", "-c", "sleep 60 & exit 3")
	assert.ErrorContains(t, err, "exit status 3")
	assert.NotErrorIs(t, err, ErrLeak)
}

func TestAnotherSandboxIsNoChangeOfTheMachine(t *testing.T) {
	before, err := machineState("none")
	require.NoError(t, err)
	folder := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var other sync.WaitGroup
	defer other.Wait()
	defer stop()
	other.Go(func() { assert.NotErrorIs(t, sleepInSandbox(ctx, folder), ErrLeak) })
	awaitFolder(t, folder)

	during, err := machineState("none")

	require.NoError(t, err)
	assert.Equal(t, before, during)
}

func TestAKillLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	caller := exec.CommandContext(t.Context(), os.Args[0])
	caller.Env = append(os.Environ(), "PODLAPSE_SANDBOX_FOLDER="+folder)
	before, err := machineState("none")
	require.NoError(t, errors.Join(err, caller.Start()))
	own := awaitFolder(t, folder)
	during, err := machineState(filepath.Base(own))
	require.NoError(t, err)
	require.NotEqual(t, before, during, "the check sees the node's cgroups")

	require.NoError(t, caller.Process.Kill())
	require.Error(t, caller.Wait())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		after, _ := machineState(filepath.Base(own))
		assert.Equal(c, before, after)
		assert.NoDirExists(c, own)
	}, harness.Patience, 100*time.Millisecond)
}
