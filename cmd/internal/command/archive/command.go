// Package archive has the commands that look after the archive.
package archive

import (
	"github.com/spf13/cobra"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/cmd/internal/flags"
)

// NewCommand returns "podlapse archive".
func NewCommand(conn *flags.Connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive",
		Short: "Erase copies from the archive, or see who uses its space",
		Example: `  # Who uses the space
  podlapse archive usage -A`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return exit.Usagef("say what to do: erase or usage") },
	}
	cmd.AddCommand(newEraseCommand(conn), newUsageCommand(conn))
	return cmd
}
