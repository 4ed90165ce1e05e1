package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"hash/maphash"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

// archivers are the pods that take deliveries. Each names its own CA, so the API server vouches
// for it in every kind of install, and no certificate has to be renewed.
type archivers struct {
	namespace string
	// node is the agent's own, and seed makes its choice among the archivers.
	node   string
	seed   maphash.Seed
	mu     sync.Mutex
	mirror *kube.Mirror[types.UID, *archiver]
	// changed is closed when one comes or goes.
	changed chan struct{}
	log     *slog.Logger
}

// archiver has no client while it takes no deliveries.
type archiver struct {
	url, ca, node string
	client        *http.Client
	reach         reach
}

func newArchivers(config Config) *archivers {
	all := &archivers{
		namespace: config.InstallNamespace, node: config.Node, seed: maphash.MakeSeed(), changed: make(chan struct{}), log: config.Log,
	}
	all.mirror = kube.NewMirror(kube.MirrorConfig[types.UID, *archiver]{
		Query: kube.Query{Kind: stamp.Pod, Form: kube.Whole, Namespace: all.namespace, LabelSelector: delivery.ArchiverSelector},
		Lock:  &all.mu,
		Key:   kube.Object.GetUID,
		Reduce: func(object kube.Object) (*archiver, bool) {
			pod, ok := object.(*corev1.Pod)
			if !ok || delivery.Port(pod, delivery.AgentPort) == 0 {
				return nil, false
			}
			return archiverIn(pod, config.Client.Config()), true
		},
		Merge: func(older, newer *archiver) *archiver {
			if older.url == newer.url && older.ca == newer.ca {
				return older
			}
			return newer
		},
		Stored: func(_ types.UID, older, stored *archiver) {
			if older != stored {
				all.announceChange()
			}
		},
		Removed: func(types.UID, *archiver, kube.Object) { all.announceChange() },
		Failed:  func(cause error) { config.Log.Warn("lost the watch on the archiver's pods", "error", cause) },
	})
	return all
}

func archiverIn(pod *corev1.Pod, credentials *rest.Config) *archiver {
	port := delivery.Port(pod, delivery.AgentPort)
	ca := pod.Annotations[delivery.CAAnnotation]
	roots := x509.NewCertPool()
	if !delivery.IsServing(pod) || pod.Status.PodIP == "" || !roots.AppendCertsFromPEM([]byte(ca)) {
		return &archiver{}
	}
	transport, err := rest.HTTPWrappersForConfig(credentials, &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: delivery.ServerName, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: senders,
		// Thousands of nodes must not each keep a connection open.
		IdleConnTimeout: 5 * time.Second,
	})
	if err != nil {
		return &archiver{}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &archiver{
		url: "https://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port))), ca: ca, node: pod.Spec.NodeName,
		client: &http.Client{Transport: transport, CheckRedirect: stay},
	}
}

func (all *archivers) changes() <-chan struct{} {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.changed
}

// announceChange needs the lock.
func (all *archivers) announceChange() {
	close(all.changed)
	all.changed = make(chan struct{})
}

// exist is false after an uninstall. It counts the pods that are not ready too.
func (all *archivers) exist() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for range all.mirror.All() {
		return true
	}
	return false
}

func (all *archivers) ready() (ready []*archiver) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, one := range all.mirror.All() {
		if one.client != nil {
			ready = append(ready, one)
		}
	}
	return ready
}

// pick spreads the work over the replicas.
func (all *archivers) pick() (*archiver, error) {
	ready := all.ready()
	if len(ready) == 0 {
		return nil, all.noneIsReady()
	}
	return ready[rand.IntN(len(ready))], nil
}

func (all *archivers) noneIsReady() error {
	return fmt.Errorf("no archiver in namespace %s is ready for agents", all.namespace)
}

// readyWith returns nil unless the archiver that has that CA is ready.
func (all *archivers) readyWith(ca string) *archiver {
	for _, one := range all.ready() {
		if one.ca == ca {
			return one
		}
	}
	return nil
}

// pickUnless returns the holder of a pod's interim copy if that is ready, or else picks.
func (all *archivers) pickUnless(holder string) (*archiver, error) {
	if one := all.readyWith(holder); one != nil {
		return one, nil
	}
	return all.pick()
}

// fitHolders are the ready archivers on other nodes, or if there is none those on this one.
func (all *archivers) fitHolders(ready []*archiver) []*archiver {
	elsewhere := slices.DeleteFunc(slices.Clone(ready), func(one *archiver) bool { return one.node == all.node })
	if len(elsewhere) > 0 {
		return elsewhere
	}
	return ready
}

// haveReplaced reports whether an interim copy should move from its holder to another archiver.
func (all *archivers) haveReplaced(holder string) bool {
	to, err := all.pickHolder(holder)
	return err == nil && to.ca != holder
}

func (all *archivers) pickHolder(holder string) (*archiver, error) {
	return all.holderAmong(all.ready(), holder)
}

// holderAmong stays with the one that has the pod's copy, while that is fit to. A node's other pods all get one archiver.
func (all *archivers) holderAmong(ready []*archiver, holder string) (*archiver, error) {
	fit := all.fitHolders(ready)
	if len(fit) == 0 {
		return nil, all.noneIsReady()
	}
	if i := slices.IndexFunc(fit, func(one *archiver) bool { return one.ca == holder }); i >= 0 {
		return fit[i], nil
	}
	rank := func(one *archiver) uint64 { return maphash.String(all.seed, one.url) }
	return slices.MaxFunc(fit, func(a, b *archiver) int { return cmp.Compare(rank(a), rank(b)) }), nil
}

// askForRoom returns nil if a pod of the namespace would be taken now. leaving says that the pod goes in any case.
func (all *archivers) askForRoom(ctx context.Context, namespace string, leaving bool) error {
	to, err := all.pick()
	if err != nil {
		return err
	}
	return to.ask(ctx, url.Values{"namespace": {namespace}, "leaving": {strconv.FormatBool(leaving)}})
}
