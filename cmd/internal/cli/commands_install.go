package cli

import "github.com/spf13/cobra"

func installCommands(conn *connection) []*cobra.Command {
	return []*cobra.Command{newWebhookCommand(conn), newReaperCommand(conn), newRunCommand(conn), newCertsCommand(conn)}
}
