package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

const (
	// successesFolder has no namespace's name.
	successesFolder  = "successes/"
	maxSuccessesSize = 16 << 20
)

// End orders the runs of a workload: by their finish, and then by their creation. Both are in Unix seconds.
type End struct {
	FinishedAt int64 `json:"finishedAt"`
	CreatedAt  int64 `json:"createdAt"`
}

// EndOf takes the record of a run or a pod.
func EndOf(record *archive.Record) End {
	return End{FinishedAt: record.FinishedAt.Unix(), CreatedAt: record.CreatedAt.Unix()}
}

// After is false of two that cannot be told apart.
func (e End) After(other End) bool {
	if e.FinishedAt != other.FinishedAt {
		return e.FinishedAt > other.FinishedAt
	}
	return e.CreatedAt > other.CreatedAt
}

// Successes has the latest of some workloads, by a digest of each. The archive may have no copy of those.
type Successes map[string]End

// Add keeps the later of two. It reports whether that is the new one.
func (s Successes) Add(workload string, end End) bool {
	isLater := end.After(s[workload])
	if isLater {
		s[workload] = end
	}
	return isLater
}

// SuccessLog is what is stored of them. Nothing took note of a success before Since, which is zero if nothing ever has.
type SuccessLog struct {
	Since     time.Time `json:"since"`
	Successes Successes `json:"successes"`
}

func (l *SuccessLog) add(other SuccessLog) {
	if l.Since.IsZero() || other.Since.Before(l.Since) {
		l.Since = other.Since
	}
	for workload, end := range other.Successes {
		l.Successes.Add(workload, end)
	}
}

type successesFile struct {
	Version int `json:"v"`
	SuccessLog
}

// ReadSuccesses merges what all replicas have written. It also returns the keys, which the next write replaces.
// What is damaged, or of a later format, is passed over and stays.
func (s *Store) ReadSuccesses(ctx context.Context) (all *SuccessLog, keys []string, err error) {
	for range maxRelists {
		all, keys, err = s.readSuccessesOnce(ctx)
		if !IsAbsent(err) {
			return all, keys, err
		}
	}
	return nil, nil, errKeepsChanging
}

func (s *Store) readSuccessesOnce(ctx context.Context) (all *SuccessLog, keys []string, err error) {
	var listed []string
	err = s.bucket.List(ctx, successesFolder, func(key string) {
		if strings.HasSuffix(key, entrySuffix) {
			listed = append(listed, key)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	all = &SuccessLog{Successes: Successes{}}
	for _, key := range listed {
		data, _, err := bucket.ReadBytes(ctx, s.bucket, key, 0, maxSuccessesSize)
		if err != nil {
			return nil, nil, err
		}
		var file successesFile
		if json.Unmarshal(data, &file) != nil || file.Version != formatVersion {
			continue
		}
		keys = append(keys, key)
		all.add(file.SuccessLog)
	}
	return all, keys, nil
}

// WriteSuccesses takes all that is still of use in the objects that it replaces. It returns the keys that the next write replaces.
func (s *Store) WriteSuccesses(ctx context.Context, log *SuccessLog, replaced []string) (keys []string, err error) {
	data, err := json.Marshal(successesFile{Version: formatVersion, SuccessLog: *log})
	if err != nil {
		return replaced, err
	}
	key := successesFolder + time.Now().UTC().Format(archive.TimeLayout) + "_" + nonce() + entrySuffix
	if err := bucket.PutBytes(ctx, s.bucket, key, data); err != nil {
		return replaced, err
	}
	if err := bucket.RemoveAll(ctx, s.bucket, replaced); err != nil {
		return append(replaced, key), err
	}
	return []string{key}, nil
}
