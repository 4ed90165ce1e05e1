package certs

import (
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/reaper/stamp"
)

type options struct {
	install                       flags.Install
	hosts                         []string
	validFor, certDir, secretName string
}

// NewCommand returns "podlapse certs".
func NewCommand(conn *flags.Connection) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "Make the webhook's certificate, for an install without cert-manager",
		Long: `Make a certificate for the webhook's Service, and print it as a Secret that is ready to apply.
It needs no cluster. Each run makes a new CA and throws the CA's key away.`,
		Example: `  # Create the Secret that the chart reads when certificates.certManager is false
  podlapse certs | kubectl apply --server-side -f -

  # Write tls.crt, tls.key and ca.crt for a webhook on this machine
  podlapse certs --cert-dir tls --host 127.0.0.1 --valid-for 30d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if namespace := conn.NamespaceFlag(); namespace != "" {
				if cmd.Flags().Changed("install-namespace") && namespace != o.install.Namespace {
					return exit.Usagef("--namespace and --install-namespace differ; pass only one")
				}
				o.install.Namespace = namespace
			}
			return o.run(cmd)
		},
	}
	o.install.BindNamespace(cmd)
	cmd.Flags().StringSliceVar(&o.hosts, "host", nil, "Another DNS name or IP address to certify; repeatable")
	cmd.Flags().StringVar(&o.validFor, "valid-for", "365d", "How long the certificate lasts")
	cmd.Flags().StringVar(&o.certDir, "cert-dir", "", "Write tls.crt, tls.key and ca.crt into this folder, and print no Secret")
	cmd.Flags().StringVar(&o.secretName, "secret-name", "podlapse-webhook-tls", "Name of the Secret")
	cmd.MarkFlagsMutuallyExclusive("cert-dir", "secret-name")
	return cmd
}

func (o *options) run(cmd *cobra.Command) error {
	if err := o.validateNames(); err != nil {
		return err
	}
	validFor, err := o.validity()
	if err != nil {
		return err
	}
	r := request{Namespace: o.install.Namespace, Hosts: o.hosts, ValidFor: validFor}
	if o.certDir == "" {
		return r.printSecret(cmd.OutOrStdout(), o.secretName)
	}
	return r.writeDir(o.certDir, cmd.ErrOrStderr())
}

func (o *options) validateNames() error {
	if len(validation.IsDNS1123Label(o.install.Namespace)) > 0 {
		return exit.Usagef("%q is not a namespace's name; use lower-case letters, digits and '-'", o.install.Namespace)
	}
	if len(validation.IsDNS1123Subdomain(o.secretName)) > 0 {
		return exit.Usagef("--secret-name: %q is not a Secret's name; use lower-case letters, digits, '-' and '.'", o.secretName)
	}
	for _, host := range o.hosts {
		name := strings.TrimPrefix(strings.ToLower(host), "*.")
		if net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return exit.Usagef("--host: %q is not a DNS name or IP address; leave out any scheme and port", host)
		}
	}
	return nil
}

func (o *options) validity() (time.Duration, error) {
	parsed, err := stamp.ParseDuration(o.validFor)
	if err != nil {
		return 0, exit.Usagef("--valid-for: %w", err)
	}
	validFor, finite := parsed.Finite()
	if !finite || validFor == 0 {
		return 0, exit.Usagef(`--valid-for: a certificate cannot last %q; write a time such as "365d"`, o.validFor)
	}
	return validFor, nil
}
