package serve

import (
	"cmp"
	"context"
	"os"
	"time"

	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/reaper/agent"
)

// Agent holds the agent's flags.
type Agent struct {
	Node, LogDir, SpoolDir  string
	SpoolBytes, MaxLogBytes int64
	UpdatePeriod            time.Duration
}

// AddAgent adds a node's agent, whose archiver is in installNamespace.
func (p *Process) AddAgent(o Agent, installNamespace string) error {
	server.PaceGC(server.AgentHeap)
	a, err := agent.New(agent.Config{
		Client: p.client, Node: o.Node, InstallNamespace: installNamespace, LogDir: o.LogDir, SpoolDir: cmp.Or(o.SpoolDir, os.TempDir()),
		SpoolBytes: o.SpoolBytes, MaxLogBytes: o.MaxLogBytes, UpdatePeriod: o.UpdatePeriod, Log: p.Log, Metrics: p.registry,
	})
	if err != nil {
		return err
	}
	p.checks = append(p.checks, a.Ready)
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		p.Log.Info("copying logs", "node", o.Node, "version", p.Version)
		a.Run(ctx)
		return nil
	})
	return nil
}
