// Package version is the command that prints the version.
package version

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// NewCommand returns "podlapse version".
func NewCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  podlapse version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "podlapse %s (%s, %s)\n", cmd.Root().Version, runtime.Version(), platform)
			return err
		},
	}
}
