package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/archiving"
	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
)

const (
	fleetNodes   = 1000
	tasksOfANode = 5
	// Each task prints 1 KB a second.
	fleetBeat  = 25 * time.Second
	updateText = 25_000
	// fleetBeats covers a new review of each token.
	fleetBeats = 6
)

// standIn sends the updates of one node's tasks, as its agent would.
type standIn struct {
	node, token string
	pods        []corev1.Pod
}

// fleet measures an archiver that holds the interim copies of a large cluster, and then loses a tenth of its nodes.
func (b *bench) fleet(ctx context.Context) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		if err := a.rig.AddAgentNode(ctx); err != nil {
			return err
		}
		nodes, err := a.addFleet(ctx)
		if err != nil {
			return err
		}
		archiver, err := a.rig.NewReplica(ctx, a.binary+"-archiver", clusterFlag, "--log-level=error")
		if err != nil {
			return err
		}
		archiver.Env = []string{"GODEBUG=gctrace=1"}
		if err := archiver.Start(ctx); err != nil {
			return err
		}
		defer archiver.Kill()
		return a.measureFleet(ctx, archiver, nodes)
	})
}

func (a *archiveBench) addFleet(ctx context.Context) ([]standIn, error) {
	nodes := make([]standIn, fleetNodes)
	var adding errgroup.Group
	adding.SetLimit(8)
	for i := range nodes {
		adding.Go(func() (err error) {
			nodes[i].node = fmt.Sprint("worker-", i)
			nodes[i].token, err = a.addNodeWithAgent(ctx, nodes[i].node)
			return err
		})
	}
	onItsNode := func(i int) *corev1.Pod {
		pod := a.store.running.DeepCopy()
		pod.Spec.NodeName = nodes[i%fleetNodes].node
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		return pod
	}
	if err := errors.Join(adding.Wait(), a.store.addPodsLike(ctx, onItsNode, 0, fleetNodes*tasksOfANode, archivedPolicy())); err != nil {
		return nil, err
	}
	list, err := a.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i, pod := range list.Items {
		nodes[i%fleetNodes].pods = append(nodes[i%fleetNodes].pods, pod)
	}
	return nodes, nil
}

func (a *archiveBench) addNodeWithAgent(ctx context.Context, node string) (token string, err error) {
	if err := a.rig.Logs.AddNode(ctx, a.Client, node, corev1.ConditionTrue); err != nil {
		return "", err
	}
	_, kubeconfig, err := a.rig.AgentKubeconfig(ctx, node)
	if err != nil {
		return "", err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return "", err
	}
	return config.BearerToken, nil
}

func (a *archiveBench) measureFleet(ctx context.Context, archiver *archiving.Member, nodes []standIn) error {
	target, err := a.updateTarget(ctx, archiver)
	if err != nil {
		return err
	}
	var shares []float64
	for beat := range fleetBeats {
		began, busy := time.Now(), processorTime(archiver)
		var sending errgroup.Group
		for i, node := range nodes {
			sending.Go(func() error { return target.send(ctx, node, beat) })
			time.Sleep(time.Until(began.Add(fleetBeat / fleetNodes * time.Duration(i+1))))
		}
		if err := sending.Wait(); err != nil {
			return err
		}
		shares = append(shares, (processorTime(archiver)-busy)/time.Since(began).Seconds())
		notef("beat %d: %.3f of a core", beat, shares[beat])
	}
	heap, err := peakHeap(archiver.Log())
	used, residentErr := residentOf(archiver.Pid)
	a.report.atMost("fleet: the archiver's share of a core, with 5,000 tasks", median(shares[1:]), 0.25)
	a.report.atMost("fleet: the same in its busiest 25 s, as after its start", slices.Max(shares), 0.25)
	a.report.atMost("fleet: its heap, MiB", heap, 128)
	a.report.figure("fleet: its peak memory, MiB", used.peak)
	a.report.figure("fleet: updates that had to be sent again", float64(target.retries.Load()))
	return errors.Join(err, residentErr, a.loseNodes(ctx, archiver, nodes[:fleetNodes/10]))
}

func (a *archiveBench) loseNodes(ctx context.Context, archiver *archiving.Member, nodes []standIn) error {
	began := time.Now()
	for _, lost := range nodes {
		if err := a.Client.CoreV1().Nodes().Delete(ctx, lost.node, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	err := awaitMetric(ctx, archiver.Process, `podlapse_archive_logs_total{state="partial"}`, len(nodes)*tasksOfANode)
	a.report.figure("fleet: storing the copies of 100 lost nodes, seconds", time.Since(began).Seconds())
	return err
}

// updateTarget is an archiver's route for updates, and the text that each has.
type updateTarget struct {
	url     string
	tls     *tls.Config
	log     archive.Log
	members []byte
	retries atomic.Int64
}

func (a *archiveBench) updateTarget(ctx context.Context, archiver *archiving.Member) (*updateTarget, error) {
	roots := x509.NewCertPool()
	err := harness.Await(ctx, func() error {
		pod, err := a.Client.CoreV1().Pods(archiver.Pod.Namespace).Get(ctx, archiver.Pod.Name, metav1.GetOptions{})
		if err == nil && !roots.AppendCertsFromPEM([]byte(pod.Annotations[delivery.CAAnnotation])) {
			return errors.New("the archiver has published no CA")
		}
		return err
	})
	log, members, packErr := packedLog(buildLog(updateText))
	return &updateTarget{
		url: "https://" + archiver.AgentAddress + delivery.UpdatePath, log: log, members: members,
		tls: &tls.Config{RootCAs: roots, ServerName: delivery.ServerName, MinVersion: tls.VersionTLS13},
	}, errors.Join(err, packErr)
}

// send uses a new connection, since an agent keeps none from one beat to the next.
func (t *updateTarget) send(ctx context.Context, from standIn, beat int) error {
	transport := &http.Transport{TLSClientConfig: t.tls}
	defer transport.CloseIdleConnections()
	for _, pod := range from.pods {
		at := int64(beat) * t.log.Size
		addition := delivery.Addition{
			Log:    archive.Log{Container: "main", Attempt: 1, State: archive.Partial, Size: at + t.log.Size, Until: time.Now()},
			Pieces: []delivery.Piece{{At: at, Text: t.log.Size, Packed: int64(len(t.members)), EndsLine: true}},
		}
		header, err := json.Marshal(delivery.Update{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Series: "one", Starts: beat == 0, Logs: []delivery.Addition{addition},
		})
		if err != nil {
			return err
		}
		body := slices.Concat(header, []byte("\n"), t.members)
		if err := harness.Await(ctx, func() error { return t.post(ctx, transport, from.token, body) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *updateTarget) post(ctx context.Context, transport http.RoundTripper, token string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.retries.Add(1)
		return errors.New("an update got " + response.Status)
	}
	return nil
}
