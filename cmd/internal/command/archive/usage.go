package archive

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podlapse.io/podlapse/cmd/internal/flags"
	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
)

type usageOptions struct {
	scope   flags.Scope
	install flags.Install
	archive flags.Archive
	format  output.Format
}

type usageItem struct{ api.UsageRow }

// ObjectName implements output.Named.
func (i usageItem) ObjectName() (schema.GroupKind, string) {
	if kind, name, isWorkload := strings.Cut(i.Workload, "/"); isWorkload {
		return schema.GroupKind{Kind: kind}, name
	}
	return schema.GroupKind{Kind: "Namespace"}, i.Namespace
}

func newUsageCommand(conn *flags.Connection) *cobra.Command {
	var o usageOptions
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show what each workload, or each namespace, has in the archive",
		Long: `Show how many copies of pods and runs each workload has in the archive, their stored size, the oldest,
and the retention. With -A it shows each namespace. It needs the right to list pods.`,
		Example: `  # Which namespace uses the most, and what in it
  podlapse archive usage -A
  podlapse archive usage -n ci`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd, conn) },
	}
	o.scope.BindAllNamespaces(cmd)
	o.install.BindNamespace(cmd)
	o.archive.Bind(cmd)
	flags.BindListing(cmd, &o.format)
	return cmd
}

func (o *usageOptions) run(cmd *cobra.Command, conn *flags.Connection) error {
	t, err := o.scope.Target(cmd, conn, &o.install)
	if err != nil {
		return err
	}
	keeper, err := o.archive.Connect(cmd, t, &o.install)
	if err != nil {
		return err
	}
	done := output.NewProgress(cmd.ErrOrStderr()).Waiting("Summing")
	usage, err := keeper.Usage(cmd.Context(), api.Query{Namespace: t.Namespace})
	done()
	if err != nil {
		return err
	}
	flags.WarnOfUnreadable(cmd, usage.Unreadable)
	var rows []usageItem
	for _, row := range usage.Items {
		rows = append(rows, usageItem{row})
	}
	if err := output.SortItems(o.format, rows); err != nil {
		return err
	}
	if o.format.Structured() {
		return output.WriteItems(cmd.OutOrStdout(), o.format, slices.Values(rows))
	}
	defer summarizeUsage(cmd.ErrOrStderr(), usage.Items)
	return o.printTable(cmd.OutOrStdout(), rows, t.Client.Now())
}

func (o *usageOptions) printTable(w io.Writer, rows []usageItem, now time.Time) error {
	table := o.format.Table("WORKLOAD", "COPIES", "HELD", "SIZE", "OLDEST", "RETENTION")
	if o.scope.AllNamespaces {
		table = o.format.Table("NAMESPACE", "COPIES", "SIZE", "OLDEST", "RETENTION")
	}
	for _, row := range rows {
		cells := []string{row.Workload, strconv.Itoa(row.Copies), strconv.Itoa(row.Held)}
		if o.scope.AllNamespaces {
			cells = []string{namespaceOf(row), strconv.Itoa(row.Copies)}
		}
		oldest := ""
		if row.Copies > 0 {
			oldest = output.Relative(row.Oldest, now)
		}
		table.Row(append(cells, output.Bytes(row.Bytes), oldest, retentionOf(row))...)
	}
	return table.Write(w)
}

func namespaceOf(row usageItem) string {
	if row.Deleted {
		return row.Namespace + " (deleted)"
	}
	return row.Namespace
}

func retentionOf(row usageItem) string {
	switch {
	case row.Fault != "":
		return "cannot be read, so nothing expires"
	case !row.Waiting.IsZero():
		return fmt.Sprintf("%s (waiting: %s)", row.Retention, row.Waiting)
	}
	return row.Retention.String()
}

func summarizeUsage(w io.Writer, rows []api.UsageRow) {
	var total api.UsageRow
	for _, row := range rows {
		total.Copies += row.Copies
		total.Bytes += row.Bytes
	}
	if len(rows) == 0 {
		output.Linef(w, "the archive has nothing there")
		return
	}
	output.Linef(w, "%s in all, %s", output.Copies(total.Copies), output.Bytes(total.Bytes))
}
