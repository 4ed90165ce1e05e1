package status

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"podlapse.io/podlapse/cmd/internal/output"
)

const (
	handshakeTimeout = 5 * time.Second
	// A warning starts in the last quarter of a certificate's life, since cert-manager renews in the last third.
	earliestWarning = 90 * 24 * time.Hour
	latestWarning   = 7 * 24 * time.Hour
)

// checkCertificate says how to renew it, which depends on who made it.
func (i *Inspector) checkCertificate(ctx context.Context, reg registration) Check {
	check := i.judgeCertificate(ctx, reg)
	if check.State != Warning && check.State != Failed {
		return check
	}
	var secret corev1.Secret
	switch err := i.get(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), i.InstallNamespace, "podlapse-helm-ca", &secret); {
	case reg.URL != nil:
		check.Fix = `start "podlapse run" again, or give the webhook a new one from "podlapse certs"`
	case reg.isInjected:
		check.Fix = fmt.Sprintf(`see "kubectl describe certificate -n %s podlapse-webhook", since cert-manager should renew it`,
			i.InstallNamespace)
	case err == nil:
		const renew = `run "helm upgrade %s CHART -n %s --reset-then-reuse-values --set certificates.renewal=%s"`
		check.Fix = fmt.Sprintf(renew, secret.Annotations["meta.helm.sh/release-name"], i.InstallNamespace, time.Now().Format(time.DateOnly))
	default:
		check.Fix = `renew it as "Certificates" in docs/install.md says`
	}
	return check
}

func (i *Inspector) judgeCertificate(ctx context.Context, reg registration) Check {
	if reg.err != nil {
		return couldNotCheck("certificate", reg.err)
	}
	authorities, err := certutil.ParseCertsPEM(reg.CABundle)
	if err != nil {
		return Check{Name: "certificate", State: Failed, Message: "the webhook configuration has no valid CA bundle"}
	}
	roots := x509.NewCertPool()
	for _, authority := range authorities {
		roots.AddCert(authority)
	}
	chain, where, err := i.servingChain(ctx, reg, roots)
	if err != nil {
		last := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		check := expiry("the CA bundle", last, time.Now())
		check.Message += "; the serving certificate could not be read: " + err.Error()
		return check
	}
	return checkChain("the serving certificate "+where, chain, roots, time.Now())
}

func checkChain(what string, chain []*x509.Certificate, roots *x509.CertPool, now time.Time) Check {
	check := expiry(what, chain[0], now)
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: now}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	verified, err := chain[0].Verify(options)
	switch {
	case check.State == Failed:
	case err != nil:
		check.State = Failed
		check.Message = fmt.Sprintf("the CA bundle does not vouch for %s: %v", what, err)
	case len(verified) == 1:
		if ca := verified[0][len(verified[0])-1]; ca.NotAfter.Before(chain[0].NotAfter) && check.State == OK {
			return expiry("the CA of "+what, ca, now)
		}
	}
	return check
}

func expiry(what string, certificate *x509.Certificate, now time.Time) Check {
	when := output.Moment(certificate.NotAfter, now)
	check := Check{Name: "certificate", State: OK, Message: what + " expires " + when}
	switch left := certificate.NotAfter.Sub(now); {
	case left <= 0:
		check.State = Failed
		check.Message = what + " expired " + when
	case left < min(max(certificate.NotAfter.Sub(certificate.NotBefore)/4, latestWarning), earliestWarning):
		check.State = Warning
	}
	return check
}

func (i *Inspector) servingChain(ctx context.Context, reg registration, roots *x509.CertPool) (chain []*x509.Certificate, where string, err error) {
	if reg.URL != nil {
		return handshake(ctx, *reg.URL, roots)
	}
	// The chart gives the Deployment the name of its Service.
	namespace, deployment := reg.Service.Namespace, &appsv1.Deployment{}
	if err := i.get(ctx, appsv1.SchemeGroupVersion.WithResource("deployments"), namespace, reg.Service.Name, deployment); err != nil {
		return nil, "", err
	}
	err = fmt.Errorf("deployment %s mounts no Secret", deployment.Name)
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		var secret corev1.Secret
		if err = i.get(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), namespace, volume.Secret.SecretName, &secret); err != nil {
			continue
		}
		if chain, err = certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
			return chain, "in Secret " + namespace + "/" + secret.Name, nil
		}
	}
	return nil, "", err
}

// handshake returns a chain that fails verification too, for checkChain to say why.
func handshake(ctx context.Context, address string, roots *x509.CertPool) (chain []*x509.Certificate, where string, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	host := net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, VerifyConnection: func(state tls.ConnectionState) error {
		chain = state.PeerCertificates
		return nil
	}}}
	conn, err := dialer.DialContext(ctx, "tcp", host)
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refused.UnverifiedCertificates, "at " + host, nil
	} else if err != nil {
		return nil, "", err
	}
	defer conn.Close()
	return chain, "at " + host, nil
}
