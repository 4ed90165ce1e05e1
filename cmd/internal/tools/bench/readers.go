package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	usualHourPods = 100_000
	readingUsers  = 4
	// readingTime is how long the readers go on asking.
	readingTime = time.Minute
	maxHeapMiB  = 128
	// busyNeedle is in one line of 40.
	busyNeedle = "package12"
)

// question is a request to the archiver, whose answer must have some text in it.
type question struct{ path, wanted string }

// readerKind is what one reader of each user asks, again and again.
type readerKind struct {
	name      string
	questions []question
	// answered counts the answers, of which short said that they were not whole. refused counts the requests that got no turn.
	answered, short, refused atomic.Int64
}

func readerKinds() []*readerKind {
	routes := "/v1/namespaces/" + busyNamespace
	pages := "/ns/" + busyNamespace
	return []*readerKind{
		{name: "listings of 5,000", questions: []question{{routes + "/pods?limit=5000", `"tekton.dev/pipelineRun"`}}},
		{name: "reports", questions: []question{{routes + "/report", `"Pipeline/`}}},
		{name: "greps", questions: []question{
			{routes + "/grep?ignoreCase=true&context=1&pattern=" + busyNeedle + "&labelSelector=" + copyLabel, `"lines"`},
		}},
		{name: "pages", questions: []question{
			{pages + "/pod/" + taskPodName(0), "compiled example.com"},
			{pages + "/pipelinerun/" + pipelineRunName(0), taskPodName(0)},
			{pages + "/search?q=" + busyNeedle + "&selector=" + copyLabel, "<mark>"},
			{pages, "Pipeline/"},
		}},
	}
}

// readers measures the archiver's heap while four users, with four readers each, read one busy hour.
func (b *bench) readers(ctx context.Context) error {
	return b.withArchive(ctx, (*archiveBench).readTogether)
}

func (a *archiveBench) readTogether(ctx context.Context) error {
	if err := a.fillBusyHour(ctx, a.hourPods); err != nil {
		return err
	}
	var clients []*http.Client
	for user := range readingUsers {
		client, err := a.readerClient(ctx, fmt.Sprint("reader-", user))
		if err != nil {
			return err
		}
		clients = append(clients, client)
	}
	command := a.archiverCommand("--retention=never", "--cluster-id="+busyCluster)
	command.Env = append(command.Env, "GODEBUG=gctrace=1")
	archiver, err := harness.Start(ctx, command)
	if err != nil {
		return err
	}
	defer archiver.Stop()
	if a.hourPods <= usualHourPods {
		if err := a.readAlone(ctx, clients[0]); err != nil {
			return err
		}
	}
	kinds := readerKinds()
	readers, ctx := errgroup.WithContext(ctx)
	until := time.Now().Add(readingTime)
	for _, client := range clients {
		for _, kind := range kinds {
			readers.Go(func() error { return kind.read(ctx, client, "https://"+a.rig.Address, until) })
		}
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return a.reportReaders(archiver, kinds)
}

// readAlone checks that the budget leaves each answer whole. Among many readers, one may run out of time.
func (a *archiveBench) readAlone(ctx context.Context, client *http.Client) error {
	var short int64
	for _, kind := range readerKinds() {
		begun := time.Now()
		if err := kind.read(ctx, client, "https://"+a.rig.Address, begun); err != nil {
			return err
		}
		notef("%s: one alone takes %.1f s", kind.name, time.Since(begun).Seconds())
		short += kind.short.Load()
	}
	a.report.atMost("readers: answers to one reader that stop short", float64(short), 0)
	return nil
}

func (a *archiveBench) reportReaders(archiver *harness.Process, kinds []*readerKind) error {
	for _, kind := range kinds {
		notef("%s: %d answered, %d of them short; %d refused", kind.name, kind.answered.Load(), kind.short.Load(), kind.refused.Load())
	}
	heap, err := peakHeap(archiver.Log())
	if err != nil {
		return err
	}
	a.report.atMost(fmt.Sprintf("readers: the archiver's peak heap with 16 readers of %d pods, MiB", a.hourPods), heap, maxHeapMiB)
	used, err := residentOf(archiver.Pid)
	a.report.figure("readers: the archiver's peak memory, MiB", used.peak)
	return err
}

// heapSizes matches those in a line of gctrace: at the start of a collection, at its end, and live.
var heapSizes = regexp.MustCompile(`\d+->(\d+)->\d+ MB`)

// peakHeap is in MiB, garbage included. A heap is largest at the end of a collection, so no peak is missed.
func peakHeap(log string) (peak float64, _ error) {
	for _, sizes := range heapSizes.FindAllStringSubmatch(log, -1) {
		size, _ := strconv.ParseFloat(sizes[1], 64) // It has only digits.
		peak = max(peak, size)
	}
	if peak == 0 {
		return 0, errors.New("the archiver has traced no collection")
	}
	return peak, nil
}

// readerClient makes a user who may read the busy namespace.
func (a *archiveBench) readerClient(ctx context.Context, name string) (*http.Client, error) {
	meta := metav1.ObjectMeta{Namespace: busyNamespace, Name: name}
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"", "tekton.dev"}, Resources: []string{"pods", "pods/log", "events", "pipelineruns"}, Verbs: []string{"get", "list"},
	}}}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: busyNamespace, Name: name}},
	}
	if err := a.Apply(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, role, binding); err != nil {
		return nil, err
	}
	kubeconfig, err := a.ServiceAccountKubeconfig(ctx, busyNamespace, name)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	return rest.HTTPClientFor(&rest.Config{BearerToken: config.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAFile: a.rig.CAFile()}})
}

// read asks its questions in turn until a time. After that it goes on only until a reader of its kind has had an answer.
func (k *readerKind) read(ctx context.Context, client *http.Client, base string, until time.Time) error {
	for i := 0; time.Now().Before(until) || k.answered.Load() == 0; i++ {
		q := k.questions[i%len(k.questions)]
		answer, err := fetch(ctx, client, base+q.path)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", q.path, err)
		case strings.Contains(answer, "too many requests at once"):
			k.refused.Add(1)
			continue
		case isShort(answer):
			k.short.Add(1)
		case !strings.Contains(answer, q.wanted):
			return fmt.Errorf("%s lacks %s: %.3000s", q.path, q.wanted, answer)
		}
		k.answered.Add(1)
	}
	return nil
}

func isShort(answer string) bool {
	isShortListing := strings.Contains(answer, `"more":true`) && strings.Count(answer, `"namespaceUID"`) < 5000
	return isShortListing || strings.Contains(answer, `"stoppedShort"`) || strings.Contains(answer, "a report may take")
}

func fetch(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer strings.Builder
	_, err = io.Copy(&answer, response.Body)
	return answer.String(), err
}
