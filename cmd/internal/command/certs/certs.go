// Package certs makes the webhook's certificate, for an install without cert-manager.
package certs

import (
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/certs"
	"podlapse.io/podlapse/cmd/internal/output"
)

// request is for a certificate of the webhook's Service in Namespace, and of Hosts.
type request struct {
	Namespace string
	Hosts     []string
	ValidFor  time.Duration
}

func (r request) issue() (certs.Bundle, error) {
	service := "podlapse-webhook." + r.Namespace + ".svc"
	return certs.New(append([]string{service, service + ".cluster.local"}, r.Hosts...), time.Now(), r.ValidFor)
}

// printSecret writes a Secret that is ready to apply.
func (r request) printSecret(w io.Writer, name string) error {
	bundle, err := r.issue()
	if err != nil {
		return err
	}
	return output.Write(w, output.YAML(), corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: bundle.Cert, corev1.TLSPrivateKeyKey: bundle.Key, "ca.crt": bundle.CA},
	})
}

// writeDir writes the three files, and says so on notes.
func (r request) writeDir(dir string, notes io.Writer) error {
	bundle, err := r.issue()
	if err == nil {
		err = bundle.WriteDir(dir)
	}
	if err == nil {
		until := time.Now().Add(r.ValidFor).UTC().Format(time.RFC3339)
		output.Linef(notes, "wrote tls.crt, tls.key and ca.crt to %s, valid until %s", dir, until)
	}
	return err
}
