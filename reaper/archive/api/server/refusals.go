package server

import (
	"errors"
	"net/http"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
)

// refuse returns an error whose text the caller may see.
func refuse(code int, text string) error { return &api.RefusalError{Code: code, Text: text} }

var (
	errNotArchived = refuse(http.StatusNotFound, "the archive does not have that")
	errNoTurn      = refuse(http.StatusServiceUnavailable, "too many requests at once; try again")
)

// bucketFailed stands in for a bucket's own words, which may name it.
const bucketFailed = "the bucket failed; the archiver's log says why"

// hide puts any error but a refusal into the log, under the path of its request, and returns a refusal in its place.
func (c *Config) hide(err error, path string) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*api.RefusalError](err); ok {
		return refusal
	}
	if errors.Is(err, store.ErrBucket) {
		c.BucketErrors.Inc()
	}
	c.Log.Warn("could not serve a request", "path", path, "error", err)
	return refuse(http.StatusServiceUnavailable, "the archive cannot be read now; the archiver's log says why")
}

// fail answers a request with its error, if it has one.
func (c *Config) fail(w http.ResponseWriter, r *http.Request, err error) {
	shown := c.hide(err, r.URL.Path)
	if refusal, ok := errors.AsType[*api.RefusalError](shown); ok {
		http.Error(w, refusal.Text, refusal.Code)
	}
}

// asForbidden tells a right that the caller lacks from a question about it that failed.
func asForbidden(err error) (*api.RefusalError, bool) {
	refusal, ok := errors.AsType[*api.RefusalError](err)
	return refusal, ok && refusal.Code == http.StatusForbidden
}

func unlessForbidden(err error) error {
	if _, forbidden := asForbidden(err); forbidden {
		return nil
	}
	return err
}
