package api

import (
	"fmt"
	"net/http"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Records is the archiver's answer to a search, newest first.
type Records struct {
	Items []*archive.Record `json:"items"`
	// More says that a limit cut the search short.
	More bool `json:"more,omitempty"`
	// Unreadable counts the records that were passed over, as damaged or of a later format.
	Unreadable int `json:"unreadable,omitempty"`
	// HasFormer says that a deleted namespace of the same name has copies, which the caller may read.
	HasFormer bool `json:"hasFormer,omitempty"`
}

// Precedent is what a workload's runs say of one that has failed, which is the subject.
type Precedent struct {
	// Seen counts those with the subject's signature, also after it. HasSubject says whether the subject is among them.
	Seen       report.Seen `json:"seen"`
	HasSubject bool        `json:"hasSubject,omitempty"`
	// LastSuccess is the latest that succeeded, and finished no later than the subject. It is nil if there is none.
	LastSuccess *report.Run `json:"lastSuccess,omitempty"`
	// StoppedShort says why some runs may have been left out.
	StoppedShort string `json:"stoppedShort,omitempty"`
}

// GrepReply is one line of the archiver's answer. Exactly one field is set, and the last has End.
type GrepReply struct {
	Found *logtext.Found `json:"found,omitempty"`
	// Searched counts the pods so far.
	Searched int      `json:"searched,omitempty"`
	End      *GrepEnd `json:"end,omitempty"`
}

// GrepEnd sums a search up.
type GrepEnd struct {
	Pods int `json:"pods"`
	// Logs counts those of the pods that were asked for.
	Logs int `json:"logs,omitempty"`
	// StoppedShort says why older pods were not searched.
	StoppedShort string `json:"stoppedShort,omitempty"`
	// Reached is a time after which every pod was searched, if the search stopped short.
	Reached time.Time `json:"reached,omitzero"`
	// Unreadable counts the records that were passed over, and NotWhole the logs that are missing or may lack lines.
	Unreadable int `json:"unreadable,omitempty"`
	NotWhole   int `json:"notWhole,omitempty"`
}

// RefusalError is an answer other than 200.
type RefusalError struct {
	Code int
	Text string
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("the archiver answered %d %s: %s", e.Code, http.StatusText(e.Code), e.Text)
}

// Invalid is the refusal of a request for one of its parts.
func Invalid(what string) error {
	return &RefusalError{Code: http.StatusBadRequest, Text: what + " is not valid"}
}

// Unreadable says that a search passed over records. It is empty if there were none.
func Unreadable(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("left out %d of the archive's records, as damaged or from a later release", count)
}
