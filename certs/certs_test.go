package certs_test

import (
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/certs"
)

var now = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

func newBundle(t *testing.T) certs.Bundle {
	t.Helper()
	bundle, err := certs.New([]string{"webhook.ci.svc", "127.0.0.1", "::1"}, now, time.Hour)
	require.NoError(t, err)
	return bundle
}

func TestCertificateIsValidForItsHostsAndTimeOnly(t *testing.T) {
	bundle := newBundle(t)
	pair, err := tls.X509KeyPair(bundle.Cert, bundle.Key)
	require.NoError(t, err)
	assert.IsType(t, &ecdsa.PrivateKey{}, pair.PrivateKey)
	assert.False(t, pair.Leaf.IsCA)

	for name, test := range map[string]struct {
		host    string
		after   time.Duration
		ca      []byte
		wantErr string
	}{
		"a DNS name":             {"webhook.ci.svc", 0, bundle.CA, ""},
		"an IPv4 address":        {"127.0.0.1", 0, bundle.CA, ""},
		"an IPv6 address":        {"::1", 0, bundle.CA, ""},
		"a clock that is behind": {"127.0.0.1", -time.Minute, bundle.CA, ""},
		"the last second":        {"127.0.0.1", time.Hour, bundle.CA, ""},
		"a second later":         {"127.0.0.1", time.Hour + time.Second, bundle.CA, "expired"},
		"another name":           {"other.ci.svc", 0, bundle.CA, "not other.ci.svc"},
		"another bundle's CA":    {"127.0.0.1", 0, newBundle(t).CA, "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			roots := x509.NewCertPool()
			require.True(t, roots.AppendCertsFromPEM(test.ca))
			_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: test.host, Roots: roots, CurrentTime: now.Add(test.after)})
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}

func TestNewRefusesBadInput(t *testing.T) {
	for name, test := range map[string]struct {
		hosts    []string
		validFor time.Duration
		wantErr  string
	}{
		"no host":                 {nil, time.Hour, "at least one DNS name"},
		"an empty host":           {[]string{"a", ""}, time.Hour, "none may be empty"},
		"a name that isn't ASCII": {[]string{"bücher.svc"}, time.Hour, "bücher.svc"},
		"no validity":             {[]string{"a"}, 0, "must be positive"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := certs.New(test.hosts, now, test.validFor)
			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}
