package server

import (
	"math"
	"net/http"
	"strconv"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// storedLog finds only what a record names, and so nothing of a save that was interrupted.
func (r *request) storedLog() (key string, log archive.Log, err error) {
	record, err := r.record(getLog)
	if err != nil {
		return "", log, err
	}
	log, _ = record.Log(r.PathValue("container"), r.URL.Query().Get("previous") == "true")
	if r.URL.Query().Has("attempt") {
		attempt, err := strconv.ParseInt(r.URL.Query().Get("attempt"), 10, 32)
		if err != nil || attempt < 1 {
			return "", log, invalid("attempt")
		}
		log, _ = record.Attempt(r.PathValue("container"), int32(attempt))
	}
	if !log.Stored() {
		return "", log, errNotArchived
	}
	return record.Folder().Log(log), log, nil
}

func (r *request) log(w http.ResponseWriter) error {
	key, _, err := r.storedLog()
	if err != nil {
		return err
	}
	return r.send(w, key, "application/gzip")
}

func (r *request) lines(w http.ResponseWriter) error {
	lines, err := r.lineRange()
	if err != nil {
		return err
	}
	key, log, err := r.storedLog()
	if err != nil {
		return err
	}
	object, err := r.Store.Read(r.Context(), key)
	if err != nil {
		return err
	}
	defer object.Close()
	found, err := logtext.Stored{ReadSeeker: object, Packed: object.Size, Size: log.Size}.Excerpt(lines)
	if err != nil {
		r.Log.Warn("could not read a log", "key", key, "error", err)
		return httpError{http.StatusUnprocessableEntity, "the stored log is damaged, or its read broke off"}
	}
	return sendJSON(w, found)
}

func (r *request) lineRange() (lines logtext.Range, err error) {
	lines.From, err = r.number("from", 0, 0, math.MaxInt32)
	if err != nil {
		return lines, err
	}
	lines.To, err = r.number("to", 0, 0, math.MaxInt32)
	if err != nil {
		return lines, err
	}
	lines.Count, err = r.number("count", logtext.MaxLines, 1, logtext.MaxLines)
	return lines, err
}
