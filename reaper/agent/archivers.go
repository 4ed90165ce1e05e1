package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/reaper/agent/spool"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/stamp"
)

var (
	errUnwanted = errors.New("the archive does not take the pod")
	errDamaged  = errors.New("a log did not arrive as it was described")
	errShutOut  = errors.New("the request did not get through to the archiver")
)

// archivers are the pods that take deliveries. Each names its own CA, so the API server vouches
// for it in every kind of install, and no certificate has to be renewed.
type archivers struct {
	namespace string
	mu        sync.Mutex
	mirror    *kube.Mirror[types.UID, *archiver]
	// changed is closed when there is a new one.
	changed chan struct{}
	log     *slog.Logger
}

// archiver has no client while it takes no deliveries.
type archiver struct {
	url, ca string
	client  *http.Client
	reach   reach
}

func newArchivers(config Config) *archivers {
	all := &archivers{namespace: config.InstallNamespace, changed: make(chan struct{}), log: config.Log}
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
			if older != stored && stored.client != nil {
				all.announceChange()
			}
		},
		Failed: func(cause error) { config.Log.Warn("lost the watch on the archiver's pods", "error", cause) },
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
		url: "https://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port))) + delivery.Path, ca: ca,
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
		return nil, fmt.Errorf("no archiver in namespace %s is ready for agents", all.namespace)
	}
	return ready[rand.IntN(len(ready))], nil
}

// deliver returns nil once the pod is in the bucket. contents has the text of each of the delivery's logs.
func (all *archivers) deliver(ctx context.Context, d *delivery.Delivery, contents []spool.Content) error {
	to, err := all.pick()
	if err != nil {
		return err
	}
	header, err := json.Marshal(d)
	if err != nil {
		return err
	}
	header = append(header, '\n')
	length := int64(len(header))
	body := []io.Reader{bytes.NewReader(header)}
	for _, content := range contents {
		length += content.Packed
		stream := content.Open()
		defer stream.Close()
		body = append(body, stream)
	}
	ctx, cancel := context.WithTimeout(ctx, delivery.Timeout(length)+time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, io.MultiReader(body...))
	if err != nil {
		return err
	}
	request.ContentLength = length
	return to.do(request)
}

// askForRoom returns nil if a pod of the namespace would be taken now. leaving says that the pod goes in any case.
func (all *archivers) askForRoom(ctx context.Context, namespace string, leaving bool) error {
	to, err := all.pick()
	if err != nil {
		return err
	}
	return to.ask(ctx, url.Values{"namespace": {namespace}, "leaving": {strconv.FormatBool(leaving)}})
}

func (to *archiver) ask(ctx context.Context, question url.Values) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, to.url+"?"+question.Encode(), nil)
	if err != nil {
		return err
	}
	return to.do(request)
}

func (to *archiver) do(request *http.Request) error {
	response, err := to.client.Do(request)
	if err != nil {
		to.reach.doubt()
		return fmt.Errorf("%w: %w", errShutOut, err)
	}
	defer response.Body.Close()
	err = refusalIn(response)
	if errors.Is(err, errShutOut) {
		to.reach.doubt()
	}
	return err
}

func refusalIn(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // The status says enough.
	switch response.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusGone:
		return errUnwanted
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w: it answered %s: %s", errShutOut, response.Status, bytes.TrimSpace(text))
	case http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %s", errDamaged, bytes.TrimSpace(text))
	}
	return fmt.Errorf("the archiver answered %s: %s", response.Status, bytes.TrimSpace(text))
}
