package delivery

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/archive"
)

// Update is what is new in the logs of a task that still runs. It is sent as one line of JSON, which the pieces of each of Logs follow.
type Update struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Series names the updates that build on each other, and Starts is set in the first of them.
	// An archiver that cannot go on with a series answers 409, and the agent starts another.
	Series string `json:"series"`
	Starts bool   `json:"starts,omitempty"`
	// Logs has every attempt, also those with nothing new.
	Logs []Addition `json:"logs"`
}

// Addition is what is new in one log. Its Log describes all of that, and Size counts what has been cut too.
type Addition struct {
	archive.Log
	Pieces []Piece `json:"pieces,omitempty"`
	// Pending follows Pieces. It has the lines that wait for the end of the other stream's, and lasts until the next update.
	Pending Piece `json:"pending,omitzero"`
}

// Piece is some whole gzip members.
type Piece struct {
	// At is where its text starts in the uncut log.
	At       int64 `json:"at"`
	Text     int64 `json:"text"`
	Packed   int64 `json:"packed"`
	EndsLine bool  `json:"endsLine,omitempty"`
}

const (
	// maxPiece is above the largest file of an agent's spool.
	maxPiece = 8 << 20
	// maxUpdatedLogs is above the attempts of any real pod.
	maxUpdatedLogs = 2000
)

// Check fails if the update is malformed. packed is how many bytes follow its description.
func (u *Update) Check(packed int64) error {
	hasValidNames := archive.ValidName(u.Namespace) && archive.ValidName(u.Name) && archive.ValidUID(u.UID)
	if !hasValidNames || u.Series == "" || len(u.Series) > 64 || len(u.Logs) > maxUpdatedLogs {
		return errors.New("a name or UID is malformed, or it has too many logs")
	}
	attempts := map[string][]int32{}
	for _, log := range u.Logs {
		seen := attempts[log.Container]
		if len(seen) == archive.MaxAttempts || slices.Contains(seen, log.Attempt) || !log.isValid() {
			return fmt.Errorf("the log of container %.63q, attempt %d, is not as it should be", log.Container, log.Attempt)
		}
		attempts[log.Container] = append(seen, log.Attempt)
		for _, piece := range log.Pieces {
			packed -= piece.Packed
		}
		packed -= log.Pending.Packed
	}
	if packed != 0 {
		return errors.New("its logs do not add up to its length")
	}
	return nil
}

func (a Addition) isValid() bool {
	if len(validation.IsDNS1123Label(a.Container)) > 0 || a.Attempt < 1 || a.Size < 0 || a.Size > maxText {
		return false
	}
	if !slices.Contains(archive.States(), a.State) || a.State == archive.NeverStarted {
		return false
	}
	if a.Pending != (Piece{}) && !a.Pending.isValid() {
		return false
	}
	var end int64
	for _, piece := range a.Pieces {
		if !piece.isValid() || piece.At < end || piece.At > a.Size {
			return false
		}
		end = piece.At + piece.Text
	}
	return end <= a.Size
}

func (p Piece) isValid() bool {
	return p.Text > 0 && p.Text <= maxPiece && p.Packed > 0 && p.Packed <= maxPiece
}
