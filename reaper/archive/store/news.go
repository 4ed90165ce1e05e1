package store

import (
	"context"
	"time"
)

// Listen has hear called, concurrently, with each copy that this replica finds in the journal, whoever wrote it.
// The tender reads the journal often, and before each fold. So hear misses only what another replica has folded meanwhile.
// Listen is called once, before the store is used.
func (s *Store) Listen(hear func(*Saved)) {
	s.journal.loaded = func(rows []row) {
		for _, r := range rows {
			c, err := r.decode(s.bucket)
			if err == nil {
				hear(s.savedOf([]*Copy{c}))
			}
		}
	}
}

// ReadJournal tells the listener what is new, sooner than the tender would.
func (s *Store) ReadJournal(ctx context.Context) error {
	_, _, err := s.journal.read(ctx)
	return err
}

// LastErasure is about when the latest began, in any namespace. It is zero if there has been none.
func (s *Store) LastErasure(ctx context.Context) (time.Time, error) {
	return s.erasures.leased(ctx, clusterHorizon)
}
