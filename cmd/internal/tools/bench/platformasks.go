package main

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// reach is how many of the teams an answer must name.
type reach int

const (
	// ownTeam allows no name but that of the first.
	ownTeam reach = iota
	// someTeams is one at least, of those that the asker may read.
	someTeams
	// allTeams is each that the asker may read.
	allTeams
)

// ask is a command, or a page's path.
type ask struct {
	what  string
	reach reach
	// wanted is a pattern that the answer must have. RUNS stands for the number of live runs.
	wanted string
}

var (
	inTeam   = " -n " + teamName(0)
	teamPage = "/ns/" + teamName(0)
	// teamCause is that of each team's newest saved run.
	teamCause = "exited with 1"
)

// The commands that read the archive.
var (
	archiveAsksOfAll = []ask{
		{"report -A", allTeams, teamCause},
		{"report -A --by signature", someTeams, teamCause},
		{"history -A --limit 10", someTeams, podName(0)},
		{"history -A --runs --limit 10", someTeams, jobName(0)},
		{"grep no-such-table -A --since 12h", allTeams, "error: no-such-table"},
		{"archive usage -A", allTeams, fmt.Sprintf(`%s +%d `, teamName(0), 2*savedRuns)},
	}
	archiveAsksOfOne = []ask{
		{"report" + inTeam, ownTeam, teamCronJob},
		{"history" + inTeam, ownTeam, podName(savedRuns - 1)},
		{"grep no-such-table" + inTeam, ownTeam, "error: no-such-table"},
		{"archive usage" + inTeam, ownTeam, teamCronJob},
		{"logs " + podName(0) + inTeam, ownTeam, "error: no-such-table"},
		{"explain job/" + jobName(0) + inTeam, ownTeam, "error: no-such-table"},
		{"explain " + livePod(0) + inTeam, ownTeam, liveJob(0)},
		{"status --runs" + inTeam, ownTeam, fmt.Sprintf(`%s +true +%d +0 +0 `, teamName(0), liveRuns)},
	}
	statusAsks = []ask{
		{"status --runs", someTeams, `runs +ok +RUNS runs checked`},
		{"status --runs -o wide", allTeams, fmt.Sprintf(`%s +true +%d +0 +0 `, teamName(199), liveRuns)},
	}
)

// clusterAsks are the commands that read only the cluster.
var clusterAsks = []ask{
	{"plan -A", allTeams, livePod(liveRuns - 1)},
	{"plan -A --runs", allTeams, liveJob(liveRuns - 1)},
	{"prune pods -A --keep-complete=0 --keep-younger-than=0s", allTeams, livePod(0)},
	{"prune jobs -A --orphans --keep-younger-than=0s", allTeams, liveJob(0)},
	{"restamp -A --stale", ownTeam, `0 pods and 0 runs would change`},
	{"plan" + inTeam, ownTeam, livePod(liveRuns - 1)},
	{"prune pods --keep-complete=0 --keep-younger-than=0s" + inTeam, ownTeam, livePod(0)},
	{"restamp" + inTeam, ownTeam, `2 pods and 2 runs would change`},
}

var pageAsks = []ask{
	{"/", allTeams, teamCause},
	{teamPage, ownTeam, teamCronJob},
	{teamPage + "/search?q=no-such-table", ownTeam, podName(0)},
	{teamPage + "/cronjob/" + teamCronJob, ownTeam, jobName(0)},
	{teamPage + "/job/" + jobName(0), ownTeam, teamCause},
	{teamPage + "/pod/" + podName(0), ownTeam, "no-such-table"},
}

var teamPattern = regexp.MustCompile(`team-\d{4}`)

// check takes the number of the teams that the asker may read, which are the first.
func (a ask) check(answer string, teams int) error {
	wanted := strings.ReplaceAll(a.wanted, "RUNS", fmt.Sprint(teams*liveRuns))
	if !regexp.MustCompile(wanted).MatchString(answer) {
		return fmt.Errorf("it lacks %q: %.1500s", wanted, answer)
	}
	if a.reach == ownTeam {
		teams = 1
	}
	least := map[reach]int{ownTeam: 0, someTeams: 1, allTeams: teams}[a.reach]
	named := sets.List(sets.New(teamPattern.FindAllString(answer, -1)...))
	switch {
	case len(named) < least:
		return fmt.Errorf("it names %d of %d namespaces: %.1500s", len(named), teams, answer)
	case len(named) > 0 && named[len(named)-1] >= teamName(teams):
		return fmt.Errorf("it names %s, which it should not", named[len(named)-1])
	}
	return nil
}
