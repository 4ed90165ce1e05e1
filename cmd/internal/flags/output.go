package flags

import (
	"strings"

	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/output"
)

// BindFormat adds -o.
func BindFormat(cmd *cobra.Command, format *output.Format) {
	choices := strings.ReplaceAll(strings.Join(format.Choices(), ", "), "=", "=...")
	cmd.Flags().VarP(format, "output", "o", "Output format: "+choices)
	Complete(cmd, "output", cobra.FixedCompletions(format.Choices(), cobra.ShellCompDirectiveNoFileComp))
}

// BindListing is BindFormat for a command that prints items.
func BindListing(cmd *cobra.Command, format *output.Format) {
	format.OfListing = true
	BindFormat(cmd, format)
	cmd.Flags().BoolVar(&format.NoHeaders, "no-headers", false, "Leave out a table's first line")
	cmd.Flags().Var(&format.SortBy, "sort-by", "Sort by a field that -o json shows, such as .name")
}
