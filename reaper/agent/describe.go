package agent

import (
	"cmp"
	"fmt"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/podstate"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// describe says what the text of a closed attempt may be called.
func (a *attempt) describe(content spool.Content, reported podstate.Attempt) delivery.Log {
	log := archive.Log{Container: a.Container, Attempt: a.Number, Size: content.Text, Omitted: content.Omitted}
	log.SetEnd(reported.End)
	log.ResumesAt, _ = logtext.CutTime(content.AfterGap())
	loss := a.knownLoss(content)
	log.Cause = a.doubt(reported)
	switch {
	case loss != "" && content.Text == 0:
		log.State = archive.Unavailable
		log.Cause = loss
	case loss != "":
		log.State = archive.Partial
		log.Cause = loss
	case content.Omitted > 0:
		log.State = archive.Cut
	case log.Cause != "":
		log.State = archive.Unverified
	default:
		log.State = archive.Saved
	}
	return delivery.Log{Log: log, Packed: content.Packed}
}

// describeSoFar is describe for an update. Only an attempt that is closed has had every check.
func (p *pod) describeSoFar(a *attempt, content spool.Content) archive.Log {
	log := a.describe(content, p.reported(a)).Log
	switch {
	case a.Closed:
	case !p.isComplete(a):
		log.State = archive.Partial
		log.OtherLoss = a.knownLoss(content)
		log.Until = cmp.Or(a.copiedUpTo, a.Joiner.FirstAt, a.foundAt)
	case log.State == archive.Saved:
		log.State = archive.Unverified
		log.Cause = "its container had ended, but the agent had yet to look at its files for the last time"
	}
	return log
}

func (a *attempt) knownLoss(content spool.Content) string {
	switch {
	case !a.chain.Begun:
		return "its node removed it before the agent had opened it"
	case content.Damaged:
		return fmt.Sprintf("%d bytes are missing, since a file in the agent's spool was damaged", content.Omitted)
	case content.Squeezed && content.HasEnds():
		return fmt.Sprintf("%d bytes are missing from its middle, since the agent's spool was full", content.Omitted)
	case content.Squeezed:
		return fmt.Sprintf("%d bytes are missing, its start among them, since the agent's spool was full", content.Omitted)
	case a.chain.Loss != "":
		return a.chain.Loss
	case a.Joiner.Damaged > 0:
		return fmt.Sprintf("its file on the node had torn or malformed records: %d", a.Joiner.Damaged)
	}
	return ""
}

func (a *attempt) doubt(reported podstate.Attempt) string {
	switch {
	case a.EndUnseen:
		return "its container was not seen to end"
	case a.chain.Doubt != "":
		return a.chain.Doubt
	case a.chain.FoundRotated:
		return podstate.StartDoubt(a.Joiner.FirstAt, reported.StartedAt)
	case a.Joiner.FirstAt.IsZero():
		return a.emptinessDoubt(reported)
	case a.sawFirstRecordCome():
		return ""
	}
	// A file that is truncated or replaced keeps no sign of that.
	if doubt := podstate.StartDoubt(a.Joiner.FirstAt, reported.StartedAt); doubt != "" {
		return "the agent did not see it begin, and " + doubt
	}
	return ""
}

// stallTime is how late an agent may see a record, and still count as having watched the file.
const stallTime = 10 * time.Second

func (a *attempt) sawFirstRecordCome() bool {
	return !a.WitnessedAt.IsZero() && a.WitnessedAt.Sub(a.Joiner.FirstAt) < stallTime
}

// emptinessDoubt goes by the file's time, since a file that was never written to is no younger than its container.
func (a *attempt) emptinessDoubt(reported podstate.Attempt) string {
	if reported.StartedAt.Unix() > 0 && a.chain.ModifiedAt.Sub(reported.StartedAt) > podstate.StartWindow {
		return "its file on the node is empty, and was changed after the container's start, so it may have been truncated"
	}
	return ""
}
