package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/stamp"
)

// termsOf goes by the watch on namespaces.
func (c *Config) termsOf(ctx context.Context, namespaces []archive.Namespace) (map[archive.Namespace]store.Terms, error) {
	ledgers, err := c.Store.Ledgers(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	type settingOf struct {
		namespace archive.Namespace
		setting   stamp.RetentionSetting
	}
	settings, err := store.Gather(ctx, namespaces, func(ctx context.Context, namespace archive.Namespace) ([]settingOf, error) {
		setting, err := c.Settings.Known(ctx, namespace)
		return []settingOf{{namespace, setting}}, err
	})
	terms := map[archive.Namespace]store.Terms{}
	for _, s := range settings {
		terms[s.namespace] = store.Terms{Setting: s.setting, Ledger: ledgers.Of(s.namespace)}
	}
	return terms, err
}

func (s *service) addExpiries(ctx context.Context, q api.Query, found *store.Found, records *api.Records) (err error) {
	if len(found.Items) == 0 {
		records.HasFormer, err = s.guard(q).hasFormer(ctx)
		return err
	}
	namespaces := sets.New[archive.Namespace]()
	for _, saved := range found.Items {
		namespaces.Insert(saved.Object().In())
	}
	terms, err := s.config.termsOf(ctx, namespaces.UnsortedList())
	if err != nil {
		return err
	}
	for _, saved := range found.Items {
		saved.Expiry, err = s.config.expiryOf(ctx, terms[saved.Object().In()], saved, q.Name != "")
		if err != nil {
			return err
		}
	}
	return nil
}

// expiryOf asks the index about a copy that was found by its name and seems overdue, since its retention may have begun again.
func (c *Config) expiryOf(ctx context.Context, terms store.Terms, saved *store.Saved, isByName bool) (*archive.Expiry, error) {
	now := c.Store.Now()
	expiry := terms.ExpiryOf(saved, now)
	if !isByName || expiry.At.IsZero() || expiry.At.After(now) {
		return expiry, nil
	}
	indexed, err := c.Store.Indexed(ctx, saved.Record)
	if indexed == nil {
		return expiry, err
	}
	return terms.ExpiryOf(indexed, now), nil
}

// countTime is how long Retentions counts what would be removed.
const countTime = 5 * time.Second

// Retentions implements api.Reader.
func (s *service) Retentions(ctx context.Context) ([]api.Retention, error) {
	needy, err := inTurn(ctx, s, s.limits.lookup, s.needyNamespaces)
	if err != nil || len(needy) == 0 {
		return []api.Retention{}, err
	}
	return inTurn(ctx, s, s.limits.tending, func(ctx context.Context) ([]api.Retention, error) {
		counting, cancel := context.WithTimeout(ctx, countTime)
		defer cancel()
		var retentions []api.Retention
		for namespace, terms := range needy {
			retention := retentionOf(namespace, terms)
			if terms.IsWaiting() {
				retention.AtLeast = s.config.Tender.Expired(counting, namespace, terms, counterFor(&retention)) != nil
			}
			retentions = append(retentions, retention)
		}
		slices.SortFunc(retentions, func(a, b api.Retention) int { return strings.Compare(a.Namespace, b.Namespace) })
		return retentions, nil
	})
}

func retentionOf(namespace archive.Namespace, terms store.Terms) api.Retention {
	retention := api.Retention{Namespace: namespace.Name, Applied: terms.Applied(), Fault: terms.Fault()}
	if terms.Fault() == "" {
		retention.Waiting = terms.Setting.Retention
	}
	return retention
}

func counterFor(retention *api.Retention) func(*store.Saved) {
	return func(saved *store.Saved) {
		retention.Copies += saved.Sum().Copies
		retention.Bytes += saved.Sum().Bytes
	}
}

// needyNamespaces asks for the caller's rights only in the namespaces that it would name.
func (s *service) needyNamespaces(ctx context.Context) (map[archive.Namespace]store.Terms, error) {
	all, err := s.config.Store.Namespaces(ctx, "")
	if err != nil {
		return nil, err
	}
	terms, err := s.config.termsOf(ctx, all)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(n archive.Namespace) bool { return !terms[n].IsWaiting() && terms[n].Fault() == "" })
	if len(all) == 0 {
		return nil, nil
	}
	g := s.guard(api.Query{})
	visible, err := g.visibleAmong(ctx, g.anyOf(listPods), all)
	isNeedy := sets.New(all...)
	needy := map[archive.Namespace]store.Terms{}
	for _, namespace := range visible {
		if isNeedy.Has(namespace) {
			needy[namespace] = terms[namespace]
		}
	}
	return needy, unlessForbidden(err)
}

// describeFailure is for an answer that has begun, and so can no longer be a refusal.
func (s *service) describeFailure(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "it ran out of time"
	}
	refusal, _ := errors.AsType[*api.RefusalError](s.config.hide(err, s.path))
	if refusal.Code == http.StatusServiceUnavailable {
		return "the bucket or the API server failed; the archiver's log says why"
	}
	return refusal.Text
}
