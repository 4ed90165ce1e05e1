package ui

import (
	"regexp"
	"slices"
	"strings"

	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

var plainWord = regexp.MustCompile(`^[\w./=:,@+-]+$`)

// archiveCommands are those that take the flags which lead to an archiver.
var archiveCommands = []string{"explain", "logs", "grep", "status", "report", "hold", "release"}

// command is a line for a shell, in the page's namespace.
func (v *visit) command(args ...string) string {
	program := "kubectl podlapse"
	if v.namespace != "" {
		args = append(args, "-n", v.namespace)
	}
	if v.Cluster != nil {
		program = v.Cluster.Command
		args = append(args, v.Cluster.Flags...)
	}
	if v.Cluster != nil && slices.Contains(archiveCommands, args[0]) {
		args = append(args, v.Cluster.ArchiveFlags...)
	}
	return shellLine(program, args...)
}

func (v *visit) optInCommand(namespace string) string {
	args := []string{"label", "namespace", namespace, stamp.EnabledLabel + "=true", "--overwrite"}
	return shellLine("kubectl", append(args, v.Cluster.Flags...)...)
}

func shellLine(program string, args ...string) string {
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		program += " " + arg
	}
	return program
}

func argumentFor(ref stamp.Ref) string {
	if ref.Kind == owners.Pod {
		return ref.Name
	}
	return strings.ToLower(ref.Kind.GroupKind().Kind) + "/" + ref.Name
}

// commandOn names a pod or run with its UID, since a later one may take its name.
func (v *visit) commandOn(verb string, ref stamp.Ref, flags ...string) string {
	args := []string{verb, argumentFor(ref)}
	if ref.UID != "" {
		args = append(args, "--uid", string(ref.UID))
	}
	return v.command(append(args, flags...)...)
}
