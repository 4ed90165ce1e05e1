package status

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"podlapse.io/podlapse/certs"
)

func TestACertificateIsCheckedForExpiryAndTrust(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	bundle, err := certs.New([]string{"127.0.0.1"}, now, 30*day)
	require.NoError(t, err)
	chain, err := certutil.ParseCertsPEM(bundle.Cert)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(bundle.CA))
	for later, want := range map[time.Duration]State{0: OK, 25 * day: Warning, 31 * day: Failed} {
		assert.Equal(t, want, checkChain("it", chain, roots, now.Add(later)).State, later)
	}
	untrusted := checkChain("it", chain, x509.NewCertPool(), now)
	assert.Equal(t, Failed, untrusted.State)
	assert.Contains(t, untrusted.Message, "does not vouch")
}

func TestAPodIsStuckTenMinutesAfterItsGracePeriod(t *testing.T) {
	now := time.Now()
	assert.False(t, isStuck(&corev1.Pod{}, now))
	for ago, want := range map[time.Duration]bool{-time.Hour: false, 9 * time.Minute: false, 11 * time.Minute: true} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: now.Add(-ago)}}}
		assert.Equal(t, want, isStuck(pod, now), ago)
	}
}
