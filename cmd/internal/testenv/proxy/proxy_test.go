package proxy

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func startWithNoCluster(t *testing.T) *Proxy {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"none": {Server: "https://127.0.0.1:1"}},
		Contexts:       map[string]*clientcmdapi.Context{"none": {Cluster: "none"}},
		CurrentContext: "none",
	}, kubeconfig))
	p, err := Start(kubeconfig)
	require.NoError(t, err)
	return p
}

// watchForever opens its watch again as soon as it ends, as an informer does.
func watchForever(ctx context.Context, p *Proxy) {
	client := &http.Client{Transport: p.server.Client().Transport.(*http.Transport).Clone()}
	defer client.CloseIdleConnections()
	for ctx.Err() == nil {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, p.server.URL+"/api/v1/pods?watch=true", nil) // The URL is good.
		response, err := client.Do(request)
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body) // It ends with an error.
			_ = response.Body.Close()
		}
	}
}

func TestCloseEndsWatchesThatComeBack(t *testing.T) {
	const rounds, watchers = 30, 30
	for round := range rounds {
		p := startWithNoCluster(t)
		p.Inject(Hang(time.Hour))
		ctx, stopWatching := context.WithCancel(t.Context())
		var watching sync.WaitGroup
		for range watchers {
			watching.Go(func() { watchForever(ctx, p) })
		}
		require.Eventually(t, func() bool { return len(p.Requests()) >= watchers }, time.Minute, time.Millisecond)

		impatience := time.AfterFunc(10*time.Second, stopWatching)
		p.Close()
		hasEndedThem := impatience.Stop()
		stopWatching()
		watching.Wait()
		require.True(t, hasEndedThem, "Close waited for a client to leave, in round %d", round)
	}
}
