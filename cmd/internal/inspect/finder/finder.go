// Package finder finds pods and runs, live or else archived, and opens their logs.
package finder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/kube"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// Finder reads one namespace, with the caller's rights.
type Finder struct {
	// Client is nil for a caller who has only the archive. Then nothing is live.
	Client Live
	// Archive connects at its first call, so a live pod needs no archiver.
	Archive   func() (api.Reader, error)
	Namespace string
	// WithExpiry gives the record of a pod or run that is asked for by its name an Expiry, which takes a request to the bucket.
	WithExpiry bool
	// Rules stand in for the Client's where that is nil.
	Rules *owners.Table
	// NodePatience is how long a node may keep silent while a log is read, unless that is followed. Zero is for ever.
	NodePatience time.Duration
	// MaxKinds bounds the kinds of line in a Baseline. Zero is any number.
	MaxKinds int
	// Tell gets the notices, and may be nil. It is called concurrently if the Finder is.
	Tell func(Notice)
}

// Notice is what a Finder has to say beside an answer.
type Notice struct {
	// Text is one line, with its control characters escaped.
	Text string
	// IsWarning says that the answer may lack something. Any other notice points to a command's flag.
	IsWarning bool
}

// Telling returns a copy whose notices go to tell, or nowhere if that is nil.
func (f *Finder) Telling(tell func(Notice)) *Finder {
	other := *f
	other.Tell = tell
	return &other
}

func (f *Finder) rules() *owners.Table {
	if f.Client == nil {
		return f.Rules
	}
	return f.Client.Rules()
}

type searchFunc func(api.Reader, context.Context, api.Query) (*api.Records, error)

func (f *Finder) search(ctx context.Context, search searchFunc, q api.Query) (*api.Records, error) {
	client, err := f.Archive()
	if err != nil {
		return nil, err
	}
	q.Namespace = f.Namespace
	q.WithExpiry = f.WithExpiry && q.Name != ""
	found, err := search(client, ctx, q)
	if err == nil && found.Unreadable > 0 {
		f.warnf("%s", api.Unreadable(found.Unreadable))
	}
	return found, err
}

func (f *Finder) searchPods(ctx context.Context, q api.Query) (*api.Records, error) {
	return f.search(ctx, (api.Reader).Search, q)
}

func (f *Finder) warnf(format string, args ...any) {
	f.tell(Notice{Text: fmt.Sprintf(format, args...), IsWarning: true})
}

func (f *Finder) notef(format string, args ...any) {
	f.tell(Notice{Text: fmt.Sprintf(format, args...)})
}

func (f *Finder) tell(notice Notice) {
	if f.Tell == nil {
		return
	}
	notice.Text = output.Safe(notice.Text)
	f.Tell(notice)
}

// IsOff reports whether an error only says that the cluster has no archive.
func IsOff(err error) bool { return errors.Is(err, client.ErrNoArchiver) }

// ErrNotFound is wrapped by the error for a name that is neither live nor archived.
var ErrNotFound = errors.New("there is no")

// live returns nil and no error for what is not there.
func (f *Finder) live(ctx context.Context, kind stamp.Kind, name string) (kube.Object, error) {
	if f.Client == nil {
		return nil, nil
	}
	object, err := f.Client.Get(ctx, kube.Query{Kind: kind, Form: kube.Whole, Namespace: f.Namespace}, name)
	if kube.Classify(err).Gone() {
		return nil, nil
	}
	return object, err
}

// searched says where a name was not found.
func (f *Finder) searched() string {
	if f.Client == nil {
		return "in the archive of namespace " + f.Namespace
	}
	return "in namespace " + f.Namespace + ", live or archived"
}
