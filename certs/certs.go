// Package certs makes the webhook's serving certificate where cert-manager
// does not.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// clockSkew backdates certificates for an API server whose clock is behind ours.
const clockSkew = 5 * time.Minute

// Bundle is a serving certificate, its key and the CA that signed it, in PEM.
type Bundle struct {
	CA, Cert, Key []byte
}

// New returns a certificate for hosts, which are DNS names or IP addresses,
// that expires validFor after now. Its CA is new, and the CA's key is thrown
// away, so that trusting the CA trusts this certificate alone.
func New(hosts []string, now time.Time, validFor time.Duration) (Bundle, error) {
	if len(hosts) == 0 || slices.Contains(hosts, "") {
		return Bundle{}, errors.New("a certificate needs at least one DNS name or IP address, and none may be empty")
	}
	if validFor <= 0 {
		return Bundle{}, fmt.Errorf("a certificate's validity must be positive, not %s", validFor)
	}
	from, until := now.Add(-clockSkew), now.Add(validFor)
	ca, err := issue(caTemplate(from, until), nil)
	if err != nil {
		return Bundle{}, fmt.Errorf("making the CA: %w", err)
	}
	serving, err := issue(servingTemplate(hosts, from, until), ca)
	if err != nil {
		return Bundle{}, fmt.Errorf("making the certificate for %q: %w", hosts, err)
	}
	key, err := x509.MarshalPKCS8PrivateKey(serving.key)
	if err != nil {
		return Bundle{}, fmt.Errorf("encoding the key: %w", err)
	}
	return Bundle{
		CA:   encode("CERTIFICATE", ca.cert.Raw),
		Cert: encode("CERTIFICATE", serving.cert.Raw),
		Key:  encode("PRIVATE KEY", key),
	}, nil
}

func caTemplate(from, until time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: "podlapse CA"},
		NotBefore:             from,
		NotAfter:              until,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
}

func servingTemplate(hosts []string, from, until time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "podlapse"},
		NotBefore:             from,
		NotAfter:              until,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

type keyPair struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue certifies a new key. With no issuer, the key signs for itself.
func issue(template *x509.Certificate, issuer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &keyPair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &keyPair{cert: cert, key: key}, nil
}

func encode(blockType string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})
}
