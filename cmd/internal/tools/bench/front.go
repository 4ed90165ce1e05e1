package main

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"podlapse.io/podlapse/cmd/internal/testenv/proxy"
	"podlapse.io/podlapse/cmd/internal/testenv/standin"
)

// front stands before the API server and the archiver, and counts what a command asks of them.
type front struct {
	cluster  *proxy.Proxy
	archiver *httptest.Server
	caFile   string
	// answered counts the requests that have reached the archiver.
	answered atomic.Int64
	// isPlain keeps those for a failing line and for a precedent from it. Nothing is then compared either.
	isPlain atomic.Bool
}

func (a *archiveBench) startFront(ctx context.Context) (*front, error) {
	kubeconfig, err := a.adminWithToken(ctx)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: a.rig.CAFile()}})
	if err != nil {
		return nil, err
	}
	f := &front{caFile: kubeconfig + ".ca"}
	f.cluster, err = proxy.Start(kubeconfig)
	if err != nil {
		return nil, err
	}
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: a.rig.Address})
	upstream.Transport = transport
	f.archiver = httptest.NewUnstartedServer(f.counting(upstream))
	f.archiver.EnableHTTP2 = true
	f.archiver.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.archiver.Certificate().Raw})
	if err := os.WriteFile(f.caFile, ca, 0o600); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// adminWithToken returns a kubeconfig, since a client's certificate would not pass through a proxy.
func (b *bench) adminWithToken(ctx context.Context) (string, error) {
	const name = "asker"
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: name}},
	}
	if err := errors.Join(b.Apply(ctx, account), b.Apply(ctx, binding)); err != nil {
		return "", err
	}
	return b.ServiceAccountKubeconfig(ctx, account.Namespace, name)
}

func (f *front) counting(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		route := path.Base(r.URL.Path)
		if f.isPlain.Load() && (route == "failure" || route == "precedent") {
			http.NotFound(w, r)
			return
		}
		f.answered.Add(1)
		next.ServeHTTP(w, r)
	}
}

// args leads a command through it, together with the cluster's kubeconfig.
func (f *front) args(args ...string) []string {
	return append(args, "--archive-url="+f.archiver.URL, "--archive-ca="+f.caFile)
}

// requests counts all so far.
func (f *front) requests() int { return len(f.cluster.Requests()) + int(f.answered.Load()) }

func (f *front) close() {
	standin.Close(f.archiver)
	f.cluster.Close()
}
