package kubelet

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"podlapse.io/podlapse/cmd/internal/testenv/standin"
)

// LogNode is the name of the node whose logs a LogServer serves.
const LogNode = "logs"

// timeLayout starts each line of pods/log.
const timeLayout = "2006-01-02T15:04:05.000000000Z "

// LogRequest is the API server's request for a log.
type LogRequest struct {
	Namespace, Pod, Container string
	// Tail says that TailLines is set.
	Previous, Follow, Tail bool
	TailLines              int
	// Done is closed when the client has left.
	Done <-chan struct{}
}

// LogServer is a kubelet's port on loopback, behind the real API server.
type LogServer struct {
	server *httptest.Server
	serve  atomic.Pointer[func(http.ResponseWriter, LogRequest)]

	mu       sync.Mutex
	attempts map[containerKey][]*Attempt
	faults   Faults
	// logDirs has the podLogsDir of the nodes that have files.
	logDirs map[string]string
}

type containerKey struct{ namespace, pod, container string }

// StartLogServer registers LogNode, which answers as Usual does.
func StartLogServer(ctx context.Context, client kubernetes.Interface) (*LogServer, error) {
	s := &LogServer{attempts: map[containerKey][]*Attempt{}, logDirs: map[string]string{}}
	s.Serve(nil)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		tail, _ := strconv.Atoi(query.Get("tailLines")) // It is zero if absent.
		(*s.serve.Load())(w, LogRequest{
			Namespace: r.PathValue("namespace"), Pod: r.PathValue("pod"), Container: r.PathValue("container"),
			Previous: query.Has("previous"), Follow: query.Has("follow"), Tail: tail > 0, TailLines: tail, Done: r.Context().Done(),
		})
	})
	s.server = httptest.NewUnstartedServer(mux)
	s.server.EnableHTTP2 = true
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	return s, s.AddNode(ctx, client, LogNode, corev1.ConditionTrue)
}

// AddNode registers another node that has the same port.
func (s *LogServer) AddNode(ctx context.Context, client kubernetes.Interface, name string, ready corev1.ConditionStatus) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
	}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(s.server.Listener.Addr().(*net.TCPAddr).Port)
	_, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// Start begins a container's next attempt, with an empty log.
func (s *LogServer) Start(pod *corev1.Pod, container string) *Attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	attempt := &Attempt{files: [][]*record{nil}, changed: make(chan struct{})}
	key := containerKey{pod.Namespace, pod.Name, container}
	if dir := s.logDirs[pod.Spec.NodeName]; dir != "" {
		var err error
		attempt.onDisk, err = CreateLogFiles(dir, pod, container, len(s.attempts[key]))
		must(err)
	}
	s.attempts[key] = append(s.attempts[key], attempt)
	return attempt
}

// WriteFiles gives the attempts on a node real files too.
func (s *LogServer) WriteFiles(node, logDir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logDirs[node] = logDir
}

// must is for the stand-in's own disk, without which no test means anything.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Misbehave sets the faults of the reads that begin from now on.
func (s *LogServer) Misbehave(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// Usual serves a container's Attempt, or its UsualLog if none was started.
func (s *LogServer) Usual(w http.ResponseWriter, r LogRequest) {
	s.mu.Lock()
	attempts := s.attempts[containerKey{r.Namespace, r.Pod, r.Container}]
	faults := s.faults
	s.mu.Unlock()
	switch {
	case faults.Down:
		panic(http.ErrAbortHandler)
	case len(attempts) == 0:
		r.Answer(w, UsualLog(r.Pod, r.Container))
	case !r.Previous:
		attempts[len(attempts)-1].serve(w, r, faults)
	case len(attempts) == 1:
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", r.Container, r.Pod), http.StatusBadRequest)
	default:
		attempts[len(attempts)-2].serve(w, r, faults)
	}
}

// Serve replaces the answers. nil brings the usual ones back.
func (s *LogServer) Serve(serve func(http.ResponseWriter, LogRequest)) {
	if serve == nil {
		serve = s.Usual
	}
	s.serve.Store(&serve)
}

// Close stops the server.
func (s *LogServer) Close() {
	standin.Close(s.server)
}

// Answer sends a log, or its last lines if those are all that was asked for.
func (r LogRequest) Answer(w io.Writer, log string) {
	if r.Tail {
		start := len(log)
		for range r.TailLines {
			start = strings.LastIndex(strings.TrimSuffix(log[:start], "\n"), "\n") + 1
		}
		log = log[start:]
	}
	fmt.Fprint(w, log)
}

// Timestamped gives each line a time, as pods/log does.
func Timestamped(text string) string {
	var log strings.Builder
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for line := range strings.Lines(text) {
		at = at.Add(time.Millisecond)
		log.WriteString(at.Format(timeLayout) + line)
	}
	return log.String()
}

// UsualLog differs for each pod and container.
func UsualLog(pod, container string) string {
	return Timestamped(fmt.Sprintf("starting %s\nthis is %s\ndone\n", container, pod))
}
