package cli

import "github.com/spf13/cobra"

func clusterCommands(conn *connection) []*cobra.Command {
	return []*cobra.Command{
		newPlanCommand(conn), newExplainCommand(conn), newStatusCommand(conn),
		newHoldCommand(conn), newReleaseCommand(conn), newRestampCommand(conn), newPruneCommand(conn),
	}
}
