// Package agent copies the log files of a node's pods as they are written, and hands them to the archiver when
// a pod has ended. Each pod has a goroutine, which alone touches its files.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/agent/logfiles"
	"podlapse.io/podlapse/reaper/internal/spool"
	"podlapse.io/podlapse/reaper/kube"
)

// Config is what New needs.
type Config struct {
	// Client has no timeout. Its token, which names the node, also goes to the archiver.
	Client *kube.Client
	Node   string
	// InstallNamespace has the archiver's pods.
	InstallNamespace string
	LogDir, SpoolDir string
	// SpoolBytes bounds the gzipped text of all logs, and MaxLogBytes the text of one.
	SpoolBytes, MaxLogBytes int64
	// UpdatePeriod is how often an archiver gets what is new in a running task's logs, at the least. Zero is never.
	UpdatePeriod time.Duration
	Log          *slog.Logger
	Metrics      prometheus.Registerer
}

const (
	// senders is how many pods are handed over at once.
	senders = 8
	// maxGone bounds the pods that have gone and wait for the archiver.
	maxGone = 5000
)

// Agent looks after the pods of its node.
type Agent struct {
	config            Config
	folder            *logfiles.Folder
	watcher           *logfiles.Watcher
	spool             *spool.Spool
	archivers         *archivers
	metrics           *metrics
	copiers           chan *copier
	sending, updating chan struct{}
	beat              beat
	// unsent is how much of the spool belongs to pods that are ready to be sent, and gone counts those that have gone.
	unsent, gone *shares
	mender       *mender

	// lifetime and tasks are those of the pods' goroutines.
	lifetime context.Context
	end      context.CancelFunc
	tasks    sync.WaitGroup

	// mu guards all below, and each pod's status.
	mu     sync.Mutex
	pods   map[types.UID]*pod
	watch  *kube.Mirror[types.UID, struct{}]
	synced bool
	// stopping says that the agent is lingering.
	stopping bool
	// sawRunningPod and sawItsFolder show together whether LogDir is the kubelet's.
	sawRunningPod, sawItsFolder bool
}

// New opens the folders, and registers the agent's metrics.
func New(config Config) (*Agent, error) {
	folder, err := logfiles.Open(config.LogDir)
	if err != nil {
		return nil, fmt.Errorf("open the log folder: %w", err)
	}
	watcher, err := folder.Watch()
	if err != nil {
		config.Log.Info("cannot watch the log folder; polling it instead", "error", err)
	}
	// A folder of its own, since the agent removes what it does not recognise there.
	config.SpoolDir = filepath.Join(config.SpoolDir, "podlapse-agent")
	if err := os.MkdirAll(config.SpoolDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the spool: %w", err)
	}
	a := &Agent{
		config: config, folder: folder, watcher: watcher, spool: spool.New(config.SpoolBytes), archivers: newArchivers(config),
		copiers: make(chan *copier, min(runtime.GOMAXPROCS(0), 2)), sending: make(chan struct{}, senders), pods: map[types.UID]*pod{},
		unsent: newShares(), gone: newShares(), mender: newMender(config.SpoolDir), updating: make(chan struct{}, updaters),
		// Agents that start together must not call together.
		beat: beat{period: config.UpdatePeriod, epoch: time.Now().Add(-rand.N(config.UpdatePeriod + 1))},
	}
	a.lifetime, a.end = context.WithCancel(context.Background())
	a.metrics = newMetrics(a)
	a.watch = a.newWatch()
	for range cap(a.copiers) {
		a.copiers <- newCopier(a.metrics.read)
	}
	return a, nil
}

// Run works until ctx ends, and then lingers.
func (a *Agent) Run(ctx context.Context) {
	var watches sync.WaitGroup
	watches.Go(func() { a.watcher.Run(a.lifetime, listener{a}) })
	a.takeUp(a.restore())
	watches.Go(func() { a.watch.Run(a.lifetime, a.config.Client) })
	watches.Go(func() { a.archivers.mirror.Run(a.lifetime, a.config.Client) })
	watches.Go(func() { a.archivers.keepChecking(a.lifetime) })
	<-ctx.Done()
	a.linger()
	a.end()
	watches.Wait()
	a.tasks.Wait()
}

// Ready is the archiver's sign to leave this node's pods to the agent.
func (a *Agent) Ready() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !a.synced:
		return errors.New("the pods have not been listed yet")
	case a.sawRunningPod && !a.sawItsFolder:
		return fmt.Errorf("%s has no folder of any pod that runs on this node; it must be the kubelet's podLogsDir", a.config.LogDir)
	}
	return a.archivers.fault()
}

// listener passes the events of the log folder on to the pods.
type listener struct{ *Agent }

func (l listener) Changed(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pods[uid]; p != nil {
		p.changed = true
		p.notify()
	}
}

func (l listener) Written(uid types.UID, container string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pods[uid]; p != nil && !p.written.Has(container) {
		p.written.Insert(container)
		p.notify()
	}
}

func (l listener) Missed(cause error) {
	l.config.Log.Debug("missed events of the log folder; looking at every pod again", "error", cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.pods {
		p.changed = true
		p.notify()
	}
}
