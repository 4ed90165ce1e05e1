package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/merge"
	"podlapse.io/podlapse/reaper/archive/store"
)

// secretFinder looks for a pattern in all that is stored of a pod or run. It is safe for concurrent use.
type secretFinder struct {
	logs       *logtext.Matcher
	expression *regexp.Regexp
}

func newSecretFinder(e api.Erasure) (*secretFinder, error) {
	g := logtext.Grep{Pattern: e.Pattern, Fixed: e.Fixed, IgnoreCase: e.IgnoreCase, CountOnly: true, AlsoHidden: true}
	expression, err := g.Compile()
	if err != nil {
		return nil, err
	}
	logs, err := logtext.NewMatcher(g)
	return &secretFinder{logs: logs, expression: expression}, err
}

// find names the first part that has a match, or returns "". It looks at each copy, also at a log that a merge would pass over.
// A part that cannot be read is an error only if no other has a match.
func (f *secretFinder) find(ctx context.Context, saved *store.Saved) (where string, err error) {
	for _, c := range saved.Copies {
		where, copyErr := f.findInCopy(ctx, c)
		if where != "" {
			return where, nil
		}
		err = cmp.Or(err, copyErr)
	}
	return "", err
}

func (f *secretFinder) findInCopy(ctx context.Context, c *store.Copy) (where string, err error) {
	for _, log := range merge.LogsOf(c.Record) {
		matches, logErr := f.isInLog(ctx, c, log)
		if matches {
			return "the log of " + log.Container, nil
		}
		err = cmp.Or(err, logErr)
	}
	manifest, manifestErr := c.Manifest(ctx)
	events, eventsErr := c.Events(ctx)
	switch {
	case f.isInJSON(manifest):
		return "the manifest", nil
	case f.isInValue(events):
		return "the Events", nil
	case f.isInValue(c.Record):
		return "the record", nil
	}
	return "", cmp.Or(err, manifestErr, eventsErr)
}

func (f *secretFinder) isInLog(ctx context.Context, c *store.Copy, log archive.Log) (bool, error) {
	if !log.Stored() || log.Size == 0 {
		return false, nil
	}
	object, err := c.OpenLog(ctx, log)
	if err != nil {
		return false, err
	}
	defer object.Close()
	var found logtext.Found
	_, err = f.logs.Search(ctx, object, &found)
	return found.Count > 0, err
}

func (f *secretFinder) isInValue(value any) bool {
	data, _ := json.Marshal(value) // It was decoded from JSON.
	return f.isInJSON(data)
}

// isInJSON looks at the texts as they were before JSON escaped them, and not at the fields' names.
func (f *secretFinder) isInJSON(data []byte) bool {
	var tree any
	if json.Unmarshal(data, &tree) != nil {
		return len(data) > 0 && f.expression.Match(data)
	}
	return f.isInTree(tree)
}

func (f *secretFinder) isInTree(tree any) bool {
	switch node := tree.(type) {
	case string:
		return f.isInText([]byte(node))
	case []any:
		return slices.ContainsFunc(node, f.isInTree)
	case map[string]any:
		for _, value := range node {
			if f.isInTree(value) {
				return true
			}
		}
	}
	return false
}

// isInText lets ^ and $ match at each line, as in a log.
func (f *secretFinder) isInText(text []byte) bool {
	for line := range bytes.Lines(text) {
		if f.expression.Match(bytes.TrimSuffix(line, []byte("\n"))) {
			return true
		}
	}
	return f.expression.Match(text)
}
