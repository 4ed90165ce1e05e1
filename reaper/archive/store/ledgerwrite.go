package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
	"podlapse.io/podlapse/reaper/stamp"
)

// LedgerWriter changes one namespace's ledger, as that was read. A change that the ledger has already takes no write.
type LedgerWriter struct {
	store     *Store
	namespace archive.Namespace
	ledger    *Ledger
	// by is the user who asked, if any did.
	by string
}

// LedgerWriter takes the namespace's ledger as it was just read.
func (s *Store) LedgerWriter(namespace archive.Namespace, ledger *Ledger, by string) LedgerWriter {
	return LedgerWriter{store: s, namespace: namespace, ledger: ledger, by: by}
}

func (w LedgerWriter) write(ctx context.Context, e entry) error {
	e.Version = formatVersion
	e.At = w.store.now().UTC()
	e.By = w.by
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	key := w.namespace.Folder() + e.At.Format(archive.TimeLayout) + "_" + nonce() + entrySuffix
	return bucket.PutBytes(ctx, w.store.ledger.bucket, key, data)
}

// Remember keeps a retention that is longer than all before it.
func (w LedgerWriter) Remember(ctx context.Context, retention stamp.Retention) error {
	if w.ledger.Retention.Covers(retention) {
		return nil
	}
	return w.write(ctx, entry{Sequence: w.ledger.sequenceOf(topic{}), Retention: w.ledger.Retention.Longer(retention)})
}

// Confirm makes a setting's retention the one that is remembered, also if it is shorter. It cuts the holds to the setting's limit.
func (w LedgerWriter) Confirm(ctx context.Context, setting stamp.RetentionSetting) error {
	for _, e := range w.ledger.holds() {
		bounded, wasCut := setting.Bound(e.Hold.hold(), w.store.now())
		if !wasCut {
			continue
		}
		cut := *e.Hold
		cut.Indefinite = false
		cut.Until = bounded.Until
		if err := w.write(ctx, entry{Sequence: e.Sequence + 1, Hold: &cut}); err != nil {
			return err
		}
	}
	if w.ledger.Retention == setting.Retention {
		return nil
	}
	return w.write(ctx, entry{Sequence: w.ledger.sequenceOf(topic{}) + 1, Retention: setting.Retention})
}

// Hold sets the hold that a user has asked for on the copies of a pod or run, or ends it for the zero Hold.
func (w LedgerWriter) Hold(ctx context.Context, object stamp.Ref, hold stamp.Hold) error {
	about := topic{object: object.UID}
	var present stamp.Hold
	if e := w.ledger.current[about]; e != nil {
		present = e.Hold.hold()
	}
	if present.String() == hold.String() {
		return nil
	}
	changed := &holdEntry{Object: object, Indefinite: hold.Indefinite, Until: hold.Until}
	return w.write(ctx, entry{Sequence: w.ledger.sequenceOf(about) + 1, Hold: changed})
}

// Sighting is the hold that a live pod or run had.
type Sighting struct {
	Object stamp.Ref
	Hold   stamp.Hold
	// version is the object's resourceVersion, by which an older view never undoes a newer one.
	version uint64
}

// SightingOf takes a hold that cannot be read for one with no end, as the reaper does.
func SightingOf(kind stamp.Kind, object metav1.Object) Sighting {
	hold, _ := stamp.OwnHoldOf(object)
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64) // An API server's are numbers.
	return Sighting{Object: stamp.Ref{Kind: kind, Name: object.GetName(), UID: object.GetUID()}, Hold: hold, version: version}
}

// Mirror puts a live object's own hold on its copies, within a setting's limit. It is for the object as it was after the ledger's
// entry, or else changes nothing.
func (w LedgerWriter) Mirror(ctx context.Context, seen Sighting, setting stamp.RetentionSetting) error {
	about := topic{object: seen.Object.UID, annotation: true}
	if w.ledger.AskedBy(seen.Object.UID) == seen.Hold.String() || seen.version < w.ledger.sequenceOf(about) {
		return nil
	}
	hold, _ := setting.Bound(seen.Hold, w.store.now())
	mirrored := &holdEntry{Object: seen.Object, Annotation: true, Asked: seen.Hold.String(), Indefinite: hold.Indefinite, Until: hold.Until}
	return w.write(ctx, entry{Sequence: max(seen.version, w.ledger.sequenceOf(about)+1), Hold: mirrored})
}

// EndMirror ends the hold that a pod or run had when it went.
func (w LedgerWriter) EndMirror(ctx context.Context, object stamp.Ref) error {
	return w.Mirror(ctx, Sighting{Object: object, version: math.MaxInt64}, stamp.RetentionSetting{})
}

// adopt takes from the ledger of another archive what this one does not decide otherwise.
func (w LedgerWriter) adopt(ctx context.Context, other *Ledger) error {
	if !w.ledger.WasConfirmed() && !other.Retention.IsZero() {
		if err := w.Remember(ctx, other.Retention); err != nil {
			return err
		}
	}
	for _, e := range other.holds() {
		if w.ledger.current[e.topic()] != nil || !e.Hold.hold().Active(w.store.now()) {
			continue
		}
		w.by = e.By
		if err := w.write(ctx, entry{Hold: e.Hold}); err != nil {
			return err
		}
	}
	return nil
}

// ImportLedgers takes from another archive its holds, its retentions and what it knows of erasures. They must come before its copies.
func (s *Store) ImportLedgers(ctx context.Context, from *Store) error {
	namespaces, err := from.Namespaces(ctx, "")
	if err != nil {
		return err
	}
	theirs, err := from.AllLedgers(ctx)
	if err != nil {
		return err
	}
	ours, err := s.AllLedgers(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range namespaces {
		if theirs.Of(namespace).IsUnreadable {
			return fmt.Errorf("the ledger of namespace %s has an entry that is damaged, or from a later release", namespace.Name)
		}
		erased, err := from.erasures.read(ctx, horizonKey(namespace))
		if err == nil && !erased.at.IsZero() {
			_, err = s.erasures.announce(ctx, []archive.Namespace{namespace}, erased.at)
		}
		if err := cmp.Or(err, s.LedgerWriter(namespace, ours.Of(namespace), "").adopt(ctx, theirs.Of(namespace))); err != nil {
			return err
		}
	}
	return nil
}
