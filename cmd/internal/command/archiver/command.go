package archiver

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/server"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/stamp"
)

// commandLine has the flags, and the options that Run gets from them.
type commandLine struct {
	server.ArchiverOptions
	server    flags.Server
	install   flags.Install
	pod       string
	retention flags.Duration
	alerts    alertFlags
}

// NewCommand returns podlapse-archiver, which is a root of its own.
func NewCommand() *cobra.Command {
	o := commandLine{retention: flags.Duration{Duration: stamp.After(30 * 24 * time.Hour)}}
	cmd := &cobra.Command{
		Use:   "podlapse-archiver",
		Short: "Save pods' logs when they finish, and serve them to those who may read them",
		Example: `  podlapse-archiver --bucket file:///var/lib/podlapse --listen :8443
  podlapse-archiver --bucket 's3://ci-logs?region=eu-west-1' --retention 90d`,
		Args: cobra.NoArgs,
	}
	conn := flags.NewConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) }
	o.bind(cmd)
	return cmd
}

func (o *commandLine) bind(cmd *cobra.Command) {
	o.server.Bind(cmd)
	o.install.BindRules(cmd)
	o.install.BindExcluded(cmd)
	cmd.Flags().BoolVar(&o.MarkRuns, "runs", false, "Mark the runs that are saved, which a reaper with --runs waits for")
	cmd.Flags().StringVar(&o.Bucket, "bucket", "", "Where to save: a file://, s3://, gs:// or azblob:// URL")
	cmd.Flags().StringVar(&o.ClusterID, "cluster-id", "", "The cluster's identity in the bucket; by default the UID of kube-system")
	cmd.Flags().StringArrayVar(&o.ImportFrom, "import-from", nil, "URL of another archive, which is copied and never changed; repeatable")
	cmd.Flags().Var(&o.retention, "retention", "How long a saved pod is kept, or never, unless a setting says otherwise")
	cmd.Flags().StringArrayVar(&o.install.Defaults, "default", nil,
		"Cluster default as KEY=VALUE, for a retention, or for archive, group-by or locked on a run that had no pod; repeatable")
	cmd.Flags().StringArrayVar(&o.install.Profiles, "profile", nil,
		"Setting of a profile as NAME:KEY=VALUE, with a key as for --default, or NAME: for a profile that has none; repeatable")
	cmd.Flags().StringVar(&o.Listen, "listen", ":8443", "Address for readers; off if empty")
	cmd.Flags().StringVar(&o.CertDir, "cert-dir", "",
		"Folder with tls.crt and tls.key; without one, only a port-forward can trust the archiver")
	cmd.Flags().DurationVar(&o.RetryFor, "retry-for", 10*time.Minute,
		"How long a pod's reads may fail before the part that was read is stored; the pod waits for the rest")
	cmd.Flags().StringVar(&o.SpoolDir, "spool-dir", "", "Folder for logs between their read and their upload; by default the temporary one")
	flags.BindMaxLogBytes(cmd, &o.MaxLogBytes)
	cmd.Flags().StringVar(&o.pod, "pod", "", "The archiver's own pod, as NAMESPACE/NAME; replicas that know theirs share the work")
	cmd.Flags().StringVar(&o.ReaperNamespace, "reaper-namespace", "",
		"Namespace of a reaper with --wait-for-archiver, to which the archiver confirms each copy")
	cmd.Flags().StringVar(&o.AgentNamespace, "agent-namespace", "",
		"Namespace of the nodes' agents; without one, every log is read from its kubelet")
	cmd.Flags().StringVar(&o.AgentListen, "agent-listen", ":8444", "Address for the agents")
	cmd.Flags().DurationVar(&o.AgentWait, "agent-wait", 5*time.Minute,
		"How long a pod that has ended is left to its node's agent, or to another replica, before its kubelet is asked")
	cmd.Flags().StringSliceVar(&o.Tekton.Namespaces, "tekton-namespace", nil,
		"A namespace whose TaskRuns' logs Tekton's Dashboard may read; repeatable")
	cmd.Flags().StringVar(&o.Tekton.PasswordFile, "tekton-password-file", "", "File with the password that the Dashboard must give")
	cmd.Flags().StringVar(&o.Tekton.Listen, "tekton-listen", ":8081", "Address for the Dashboard, with plain HTTP")
	o.alerts.bind(cmd)
}

func (o *commandLine) run(cmd *cobra.Command, conn *flags.Connection) (err error) {
	o.Pod.Namespace, o.Pod.Name, _ = strings.Cut(o.pod, "/")
	if err := cmp.Or(o.validate(), conn.RefuseNamespace()); err != nil {
		return err
	}
	o.Log, err = o.server.Logger(cmd)
	if err != nil {
		return err
	}
	o.Rules, err = o.install.Rules()
	if err != nil {
		return err
	}
	alerts, err := o.alerts.options(o.Rules, o.Log)
	if err != nil {
		return err
	}
	o.Config, err = conn.RESTConfig()
	if err != nil {
		return err
	}
	o.Stamper, err = o.install.ServerStamper()
	if err != nil {
		return err
	}
	o.Version = cmd.Root().Version
	o.MetricsListen = o.server.MetricsListen
	o.Retention = func(namespace *metav1.ObjectMeta) stamp.RetentionSetting {
		return o.Stamper.Resolver.Retention(namespace, o.retention.Duration)
	}
	return Run(cmd.Context(), o.ArchiverOptions, alerts)
}

func (o *commandLine) validate() error {
	isPodNamed := o.Pod.Namespace != "" && o.Pod.Name != ""
	switch {
	case o.pod != "" && !isPodNamed:
		return exit.Usagef("--pod: %q is not NAMESPACE/NAME", o.pod)
	case o.AgentNamespace != "" && o.pod == "":
		return exit.Usagef("--agent-namespace needs --pod, since agents find the archiver by its pod")
	case !strings.Contains(o.Bucket, "://"):
		return exit.Usagef("--bucket: give a URL that starts with file://, s3://, gs:// or azblob://")
	case slices.ContainsFunc(o.ImportFrom, func(source string) bool { return !strings.Contains(source, "://") }):
		return exit.Usagef("--import-from: give a URL that starts with file://, s3://, gs:// or azblob://")
	case o.ClusterID != "" && (!archive.ValidName(o.ClusterID) || len(o.ClusterID) > 63):
		return exit.Usagef("--cluster-id: %q is not a name of up to 63 lower-case letters, digits, dots and dashes", o.ClusterID)
	case o.retention.Duration == stamp.After(0):
		return exit.Usagef(`--retention: 0 would keep nothing; give a length such as 30d, or "never" to keep all`)
	case (o.Tekton.PasswordFile == "") != (len(o.Tekton.Namespaces) == 0):
		return exit.Usagef("--tekton-namespace and --tekton-password-file need each other")
	case o.MaxLogBytes < 1:
		return exit.Usagef("--max-log-bytes: %d would keep nothing; give a positive number", o.MaxLogBytes)
	}
	return nil
}
