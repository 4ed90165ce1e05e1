package cli

import "github.com/spf13/cobra"

func fileCommands(conn *connection) []*cobra.Command {
	return []*cobra.Command{newLintCommand(conn), newMigrateCommand(conn), newVersionCommand()}
}
