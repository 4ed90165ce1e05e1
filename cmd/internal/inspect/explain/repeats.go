package explain

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/diagnose"
)

// sameMoment is how far apart a status and an Event may date one thing.
const sameMoment = 2 * time.Second

func isSameMoment(a, b time.Time) bool { return a.Sub(b).Abs() <= sameMoment }

// withoutEchoes drops the Events by which a kubelet repeats a failed pull without the reason, if another has that.
func withoutEchoes(events []archive.Event) []archive.Event {
	isEcho := func(e archive.Event) bool {
		return e.Message == "Error: ErrImagePull" || e.Message == "Error: ImagePullBackOff"
	}
	hasReason := func(e archive.Event) bool { return strings.HasPrefix(e.Message, "Failed to pull image") }
	if !slices.ContainsFunc(events, hasReason) {
		return events
	}
	return slices.DeleteFunc(slices.Clone(events), isEcho)
}

// nodeEvent matches what Argo says of a node, and gives the node's name and message.
var nodeEvent = regexp.MustCompile(`^(?:Running|Succeeded|Failed|Error) node (.*?)(?:: (.*))?$`)

// groupMessage is that of a node which only passes on the end of one below it.
var groupMessage = regexp.MustCompile(`^(?:child '[^']*' failed)?$`)

// withoutGroups drops the Events by which Argo tells a step's end again for its group, and the Workflow's end for its top node.
func withoutGroups(events []archive.Event, run *archive.Record) []archive.Event {
	var lastWord string
	for _, e := range events {
		if e.Reason == "WorkflowFailed" {
			lastWord = e.Message
		}
	}
	return slices.DeleteFunc(slices.Clone(events), func(e archive.Event) bool {
		parts := nodeEvent.FindStringSubmatch(e.Message)
		if parts == nil || !strings.HasPrefix(e.Reason, "WorkflowNode") {
			return false
		}
		node := parts[1]
		message := parts[2]
		isGroup := strings.HasSuffix(node, "]") && groupMessage.MatchString(message)
		isTop := node == run.Name && run.Outcome != "" && (message == "" || message == lastWord)
		return isGroup || isTop
	})
}

// mergeRepeats counts equal Events as one. Each refusal names another generated pod, so only its reason is kept.
func mergeRepeats(events []archive.Event) (merged []archive.Event) {
	type words struct{ reason, message string }
	places := map[words]int{}
	for _, e := range events {
		if diagnose.IsRefusal(e.Reason) {
			e.Message = diagnose.WhyRefused(e.Message)
		}
		e.Count = max(e.Count, 1)
		e.LastAt = latest(e.FirstAt, e.LastAt)
		i, isRepeat := places[words{e.Reason, e.Message}]
		if !isRepeat {
			places[words{e.Reason, e.Message}] = len(merged)
			merged = append(merged, e)
			continue
		}
		merged[i].Count += e.Count
		merged[i].LastAt = latest(merged[i].LastAt, e.LastAt)
	}
	return merged
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// withoutStarts leaves the containers' starts to their attempts. Of a crash loop, it keeps the count of those that a status forgets.
func withoutStarts(events []archive.Event, attempts []archive.Log) (kept []archive.Event) {
	for _, e := range events {
		starts := startsIn(e, attempts)
		switch {
		case len(starts) == 0:
			kept = append(kept, e)
		case int(e.Count) > len(starts) && e.FirstAt.Before(starts[0].Add(-sameMoment)):
			e.Count -= int32(len(starts))
			e.LastAt = time.Time{}
			kept = append(kept, e)
		}
	}
	return kept
}

// startsIn returns the times of the attempts that an Event stands for. A later kubelet does not name the container.
func startsIn(e archive.Event, attempts []archive.Log) (starts []time.Time) {
	if e.Reason != "Started" {
		return nil
	}
	for _, attempt := range attempts {
		isMeant := e.Message == "Started container "+attempt.Container || e.Message == "Container started"
		isWithin := !attempt.StartedAt.Before(e.FirstAt.Add(-time.Minute)) && !attempt.StartedAt.After(e.LastAt.Add(sameMoment))
		if isMeant && isWithin {
			starts = append(starts, attempt.StartedAt)
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	return starts
}
