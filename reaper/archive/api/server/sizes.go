package server

import (
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// itemBytes is what a line or an Event takes beside its text, on a page too.
const itemBytes = 512

// bytesOf is about the memory that an answer takes until it has been sent.
func bytesOf(answer any) (bytes int) {
	switch a := answer.(type) {
	case *logtext.Excerpt:
		for _, line := range a.Lines {
			bytes += itemBytes + line.Bytes()
		}
	case []archive.Event:
		for _, event := range a {
			bytes += itemBytes + len(event.Message)
		}
	case api.GrepReply:
		if a.Found == nil {
			break
		}
		for _, line := range a.Found.Lines {
			bytes += itemBytes + len(line.Text)
		}
	}
	return bytes
}
