package flags

import (
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/output"
)

// Server has the flags of every command that runs until it is stopped.
type Server struct {
	MetricsListen string
	logFormat     string
	logLevel      string
}

// Bind also says that the command bounds its own shutdown.
func (f *Server) Bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.MetricsListen, "metrics-listen", "",
		"Address for /metrics, /healthz and /readyz, such as :8080; off if empty")
	exit.OnInterrupt(cmd, exit.ShutsDown)
	cmd.Flags().StringVar(&f.logFormat, "log-format", "auto", "Log format: json, text, or auto for text on a terminal and json elsewhere")
	cmd.Flags().StringVar(&f.logLevel, "log-level", "info", "Least level to log: debug, info, warn or error")
}

// Logger also takes over the libraries' logs, so that every line has one format.
func (f *Server) Logger(cmd *cobra.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(strings.Replace(strings.ToLower(f.logLevel), "warning", "warn", 1))) != nil {
		return nil, exit.Usagef("--log-level: %q is not a level; use debug, info, warn or error", f.logLevel)
	}
	w := cmd.ErrOrStderr()
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler
	switch format := strings.ToLower(f.logFormat); {
	case format == "text", format == "auto" && output.IsTerminal(w):
		handler = slog.NewTextHandler(w, options)
	case format == "json", format == "auto":
		handler = slog.NewJSONHandler(w, options)
	default:
		return nil, exit.Usagef("--log-format: %q is not a format; use json, text or auto", f.logFormat)
	}
	klog.SetLogger(logr.FromSlogHandler(handler))
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	return slog.New(handler), nil
}

// BindMaxLogBytes adds the limit that the agent and the archiver share.
func BindMaxLogBytes(cmd *cobra.Command, limit *int64) {
	cmd.Flags().Int64Var(limit, "max-log-bytes", 256<<20, "The most to keep of a log; a longer one loses its middle")
}

// RefuseNamespace keeps anyone from believing that -n confines the deletes.
func (c *Connection) RefuseNamespace() error {
	if c.NamespaceFlag() != "" {
		return exit.Usagef("this command works in every namespace that has opted in, so it takes no --namespace")
	}
	return nil
}
