package flags

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

func parseTraits(t *testing.T, argument string) (api.Traits, error) {
	var traits Traits
	cmd := &cobra.Command{}
	traits.Bind(cmd)
	require.NoError(t, cmd.ParseFlags([]string{argument}))
	return traits.Parse(cmd)
}

func TestTraitsMayBePasted(t *testing.T) {
	for argument, want := range map[string]api.Traits{
		"--signature= 3FA9c1e07B\n":        {Signature: "3fa9c1e07b"},
		"--signature=signature/3fa9c1e07b": {Signature: "3fa9c1e07b"},
		"--node=Worker-7.example.com ":     {Node: "worker-7.example.com"},
		"--node=node/worker-7":             {Node: "worker-7"},
		"--ended-by=OOM-Killer, kubelet":   {EndedBy: []archive.EndedBy{archive.ByOOMKiller, archive.ByKubelet}},
	} {
		got, err := parseTraits(t, argument)
		require.NoError(t, err, argument)
		assert.Equal(t, want, got, argument)
	}
}

func TestAMistypedTraitNamesTheChoices(t *testing.T) {
	const enders = "itself, oom-killer, deadline, kubelet, preemption, lost-node, podlapse, eviction, owner or delete"
	for argument, want := range map[string]string{
		"--signature=":           "report --by signature",
		"--signature=3fa9c1":     "10 hexadecimal digits",
		"--signature=connection": "report --by signature",
		"--node=\t":              "report --by node",
		"--node=worker_7":        "report --by node",
		"--ended-by=":            enders,
		"--ended-by=kubelet,":    enders,
		"--ended-by=oom":         enders,
	} {
		_, err := parseTraits(t, argument)
		require.ErrorContains(t, err, want, argument)
		assert.True(t, exit.IsUsage(err), argument)
	}
}
