package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

// alertsBehind is longer than an Alertmanager that keeps up needs for all alerts.
const alertsBehind = time.Minute

// judgeAlerting fails only if no Alertmanager takes the alerts, since any replica of one passes them on.
func judgeAlerting(alerting *api.Alerting) Check {
	check := Check{Name: "alertmanager", State: Warning}
	var troubles []string
	failing := 0
	for _, alertmanager := range alerting.Alertmanagers {
		if alertmanager.Fault != "" {
			failing++
		}
		if trouble := troubleOf(alertmanager); trouble != "" {
			troubles = append(troubles, trouble)
		}
	}
	if failing == len(alerting.Alertmanagers) {
		check.State = Failed
	}
	switch {
	case len(troubles) > 0:
		check.Message = strings.Join(troubles, "; ")
		check.Fix = "mend Alertmanager, or the chart's archive.alertmanager; logs are saved meanwhile"
	case alerting.OverLimit > 0:
		check.Message = output.Count(alerting.OverLimit, "failure") + " got no alert, since too many are firing"
		check.Fix = `see "podlapse report -A --by signature" for the workloads that fail in many ways`
	default:
		check.State = OK
		check.Message = "it takes the alerts on failed runs"
	}
	if check.State == OK && alerting.Open > 0 {
		check.Message += fmt.Sprintf("; %d firing", alerting.Open)
	}
	return check
}

func troubleOf(alertmanager api.Alertmanager) string {
	name := cmp.Or(alertmanager.URL, "an Alertmanager")
	queued := output.Count(alertmanager.Queued, "alert") + " queued"
	behind := time.Duration(alertmanager.BehindSeconds) * time.Second
	switch {
	case alertmanager.Fault != "" && alertmanager.Queued > 0:
		return fmt.Sprintf("%s has %s, and fails: %.300s", name, queued, alertmanager.Fault)
	case alertmanager.Fault != "":
		return fmt.Sprintf("%s fails: %.300s", name, alertmanager.Fault)
	case behind > alertsBehind:
		return fmt.Sprintf("%s has %s, and has been behind for %s", name, queued, stamp.After(behind))
	}
	return ""
}
