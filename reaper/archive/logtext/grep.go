package logtext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
)

// The bounds of what a search through the logs may ask.
const (
	MaxPatternBytes = 1000
	MaxContext      = 100
	// maxSteps bounds a pattern with its repeats written out, since each search of a log takes memory for each step.
	maxSteps = 10_000
)

// Grep is a search through the text of logs.
type Grep struct {
	Pattern string
	// Fixed takes Pattern as plain text.
	IgnoreCase, Fixed bool
	// Context is how many lines to show on each side of a match. CountOnly shows none at all.
	Context   int
	CountOnly bool
	// From is the first line that is shown. Earlier matches are only counted.
	From int
	// Container is empty for all.
	Container string
	// AlsoHidden lets a line match by its stored bytes too, such as those in an escape code or drawn over. It is still shown as it is seen.
	AlsoHidden bool
}

// Compile returns an expression that a line must match, as it is seen and without its time.
func (g Grep) Compile() (*regexp.Regexp, error) {
	switch {
	case len(g.Pattern) > MaxPatternBytes:
		return nil, fmt.Errorf("the pattern has %d bytes, and may have %d", len(g.Pattern), MaxPatternBytes)
	case strings.Contains(g.Pattern, "\n"):
		return nil, errors.New("the pattern has a newline, and lines are searched one at a time")
	case g.Context < 0 || g.Context > MaxContext:
		return nil, fmt.Errorf("the context may be 0 to %d lines", MaxContext)
	}
	pattern := g.Pattern
	if g.Fixed {
		pattern = regexp.QuoteMeta(pattern)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if invalid, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("the pattern %q is not RE2: %s; to search for it as plain text, add -F", g.Pattern, invalid.Code)
	}
	switch {
	case err != nil:
		return nil, err
	case expressionBytes(tree) > maxSteps*stepBytes:
		return nil, errors.New("the pattern is too large once its repeats are written out; use smaller counts, or fewer groups")
	case g.IgnoreCase:
		pattern = "(?i)" + pattern
	}
	return regexp.Compile(pattern)
}

// stepBytes is about what matching takes for each step of an expression, and groupBytes what each of its groups adds to that.
const (
	stepBytes  = 200
	groupBytes = 16
)

func expressionBytes(tree *syntax.Regexp) int {
	return stepsOf(tree) * (stepBytes + tree.MaxCap()*groupBytes)
}

func stepsOf(tree *syntax.Regexp) int {
	steps := 1
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		steps += stepsOf(part)
	}
	if tree.Op == syntax.OpRepeat {
		return steps * max(tree.Min, tree.Max, 1)
	}
	return steps
}

// Found is what a search found in one log.
type Found struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	Container string    `json:"container"`
	// FinishedAt is the pod's.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Attempt is zero for a container's last attempt. It is -1 for a previous one that has no number.
	Attempt int32       `json:"attempt,omitempty"`
	Count   int         `json:"count"`
	Lines   []FoundLine `json:"lines,omitempty"`
	// Before counts the matches above the search's From, and Clipped says that Count has later ones which Lines has not.
	Before  int  `json:"before,omitempty"`
	Clipped bool `json:"clipped,omitempty"`
	// Fault says why the log could not be read to its end.
	Fault string `json:"fault,omitempty"`
}

// FoundIn names a log, in which nothing has been found yet.
func FoundIn(record *archive.Record, log archive.Log) Found {
	found := Found{Namespace: record.Namespace, Pod: record.Name, UID: record.UID, Container: log.Container, FinishedAt: record.FinishedAt}
	if log.Previous || log.Earlier {
		found.Attempt = cmp.Or(log.Attempt, -1)
	}
	return found
}

// FoundLine is as it is seen, with no time and no newline. A very long one has its start, its first match and its end.
type FoundLine struct {
	// Number counts from 1.
	Number  int    `json:"number"`
	Text    []byte `json:"text"`
	Matches bool   `json:"matches,omitempty"`
}
