// Package archiver puts together the process podlapse-archiver.
package archiver

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/server"
	apiserver "podlapse.io/podlapse/reaper/archive/api/server"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/archiver"
	"podlapse.io/podlapse/reaper/archiver/alert"
	"podlapse.io/podlapse/reaper/archiver/cluster"
	"podlapse.io/podlapse/reaper/archiver/importer"
	"podlapse.io/podlapse/reaper/archiver/scratch"
	"podlapse.io/podlapse/reaper/kube"
)

// The scratch space has room for this many logs of the largest size.
const (
	logsInScratch = 8
	leastScratch  = 256 << 20
)

// Run saves and serves until ctx ends. alerts is nil if they are off.
func Run(ctx context.Context, o server.ArchiverOptions, alerts *alert.Options) error {
	server.PaceGC(server.BusyHeap)
	// A timeout would cut every watch, and every long log, short.
	o.Config.Timeout = 0
	o.Config.QPS = -1
	// In a drain there are thousands of streams, so the limit on each is not enough.
	const connectionWindow = 512 << 10
	o.Config.Wrap(kube.LimitReadAhead(connectionWindow))
	client, err := kube.New(o.Config, o.Rules)
	if err != nil {
		return err
	}
	place, err := bucket.Open(ctx, o.Bucket)
	if err != nil {
		return fmt.Errorf("--bucket: %w", err)
	}
	space, err := scratch.New(o.SpoolDir, max(logsInScratch*min(o.MaxLogBytes, 1<<50), leastScratch))
	if err != nil {
		return fmt.Errorf("--spool-dir: %w", err)
	}
	own := cluster.Cluster{Client: client}
	identity, err := identityOf(ctx, own, o)
	if err != nil {
		return err
	}
	envKey, err := await(ctx, o.Log, "the archiver's own account, or the namespace kube-node-lease", own.EnvKey)
	if err != nil {
		return err
	}
	registry := server.NewRegistry(o.Version)
	config := archiver.Config{
		Client: client, Store: store.New(place, identity, own.ServerTime), Place: place,
		Scratch: space, Clock: clock.RealClock{}, Log: o.Log, Metrics: registry,
		Retention: o.Retention, RetryFor: o.RetryFor, MaxLogBytes: o.MaxLogBytes, EnvKey: envKey, Alerts: alerts,
		PodlessStamp: podlessRuns{client: client, stamper: *o.Stamper}.askingStamp,
		Pod:          o.Pod, AgentNamespace: o.AgentNamespace, AgentWait: o.AgentWait, MarkRuns: o.MarkRuns, ReaperNamespace: o.ReaperNamespace,
	}
	for _, address := range o.ImportFrom {
		config.ImportFrom = append(config.ImportFrom, importer.OpenSource(ctx, address, o.Bucket))
	}
	var forAgents *server.Certificate
	if o.AgentNamespace != "" {
		forAgents, config.AgentCA, err = server.OwnCertificate(delivery.ServerName)
		if err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	if o.Listen != "" {
		config.Access, err = delegate(ctx, o.Config)
		if err != nil {
			return err
		}
	}
	a := archiver.New(config)
	servers, err := newServers(ctx, o, a, forAgents)
	if err != nil {
		return err
	}
	for _, s := range servers {
		group.Go(func() error { return s.Run(ctx) })
	}
	stopTekton, err := serveTekton(o, a)
	if err != nil {
		return err
	}
	defer stopTekton()
	stop, err := server.Monitor(o.MetricsListen, registry, o.Log, a.Ready)
	if err != nil {
		return err
	}
	defer stop()
	o.Log.Info("archiving", "cluster", identity, "retention", o.Retention(nil).Retention.String(), "version", o.Version)
	a.Run(ctx)
	return group.Wait()
}

func identityOf(ctx context.Context, own cluster.Cluster, o server.ArchiverOptions) (string, error) {
	if o.ClusterID != "" {
		return o.ClusterID, nil
	}
	return await(ctx, o.Log, "the namespace kube-system, whose UID is the cluster's identity", own.Identity)
}

// await waits for an API server that is away, without which nothing could be saved either.
func await[T any](ctx context.Context, log *slog.Logger, what string, read func(context.Context) (T, error)) (value T, err error) {
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var readErr error
		value, readErr = read(ctx)
		if readErr != nil && ctx.Err() == nil {
			log.Warn("could not read "+what+"; will retry", "error", readErr)
		}
		return readErr == nil, nil
	})
	return value, err
}

// newServers gives the agents a port of their own, so that neither they nor the readers can crowd the others out.
func newServers(
	ctx context.Context, o server.ArchiverOptions, a *archiver.Archiver, forAgents *server.Certificate,
) ([]*server.HTTPS, error) {
	var servers []*server.HTTPS
	if o.Listen != "" {
		reader, err := newReader(ctx, o, a)
		if err != nil {
			return nil, err
		}
		servers = append(servers, reader)
	}
	if forAgents != nil {
		listener, err := net.Listen("tcp", o.AgentListen)
		if err != nil {
			return nil, fmt.Errorf("--agent-listen: %w", err)
		}
		handler, err := agentHandler(o.Config, a)
		if err != nil {
			return nil, err
		}
		servers = append(servers, &server.HTTPS{Listener: listener, Handler: handler, Certificate: forAgents, Log: o.Log})
	}
	return servers, nil
}

// agentHandler remembers a token's review for as long as a kubelet does, since every node calls twice a minute.
func agentHandler(config *rest.Config, a *archiver.Archiver) (http.Handler, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	agents, _, err := tokenReviews(client, 2*time.Minute).New()
	if err != nil {
		return nil, err
	}
	handler, err := a.AgentHandler(agents)
	if err != nil {
		return nil, fmt.Errorf("--spool-dir: %w", err)
	}
	return handler, nil
}

var reviewBackoff = &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 3}

func tokenReviews(client kubernetes.Interface, remembered time.Duration) authenticatorfactory.DelegatingAuthenticatorConfig {
	return authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: client.AuthenticationV1(), TokenAccessReviewTimeout: 10 * time.Second, WebhookRetryBackoff: reviewBackoff,
		CacheTTL: remembered,
	}
}

func newReader(ctx context.Context, o server.ArchiverOptions, a *archiver.Archiver) (_ *server.HTTPS, err error) {
	reader := &server.HTTPS{Handler: withPages(a.API(), o), AskForClientCertificate: true, Log: o.Log}
	if o.CertDir != "" {
		reader.Certificate, err = server.WatchCertificate(ctx, o.CertDir, o.Log)
	} else { // Enough for a port-forward, where the API server's tunnel vouches for us.
		reader.Certificate, _, err = server.OwnCertificate("localhost")
	}
	if err != nil {
		return nil, err
	}
	reader.Listener, err = net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return reader, nil
}

// delegate remembers no decision: a namespace may be made again, for other users, at any moment.
func delegate(ctx context.Context, config *rest.Config) (access apiserver.Access, err error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return access, err
	}
	clientCA, err := dynamiccertificates.NewDynamicCAFromConfigMapController(
		"client-ca", metav1.NamespaceSystem, "extension-apiserver-authentication", "client-ca-file", client)
	if err != nil {
		return access, err
	}
	go clientCA.Run(ctx, 1)
	// Until it is loaded every certificate is refused. A cluster may have none, so the wait has an end.
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 3*time.Second, true, func(context.Context) (bool, error) {
		return len(clientCA.CurrentCABundleContent()) > 0, nil
	})
	readers := tokenReviews(client, 10*time.Second)
	readers.ClientCertificateCAContentProvider = clientCA
	access.Authenticator, _, err = readers.New()
	if err == nil {
		access.Authorizer, err = authorizerfactory.DelegatingAuthorizerConfig{
			SubjectAccessReviewClient: client.AuthorizationV1(), WebhookRetryBackoff: reviewBackoff,
		}.New()
	}
	return access, err
}
