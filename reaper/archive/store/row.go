package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// position orders the rows by their finish. Its low bits are of the UID, so that a second with many rows can be split.
type position uint64

const uidBits = 24

func positionOf(key archive.CopyKey) position {
	return startOf(key.FinishedAt) | position(hashOf(string(key.UID))>>(32-uidBits))
}

// startOf is the first position of a second.
func startOf(at time.Time) position { return position(max(at.Unix(), 0)) << uidBits }

func (p position) time() time.Time { return time.Unix(int64(p>>uidBits), 0).UTC() }

func (p position) day() int64 { return int64(p>>uidBits) / (24 * 60 * 60) }

func hashOf(text string) uint32 {
	sum := fnv.New32a()
	sum.Write([]byte(text))
	return sum.Sum32()
}

// ownerDigestLength is that of what ownerDigest returns.
const ownerDigestLength = 8

// ownerDigest takes a kind with no group.
func ownerDigest(kind, name string) string { return fmt.Sprintf("%08x", hashOfOwner(kind, name)) }

func hashOfOwner(kind, name string) uint32 { return hashOf(strings.ToLower(kind + "/" + name)) }

// row is what the index has of one copy: a line with tabs between its fields. All that a scan
// chooses by stands before the JSON, since most rows are passed over.
type row struct {
	key      archive.CopyKey
	position position
	// savedAt is when the retention began, in Unix seconds.
	savedAt int64
	// outlived says that the pod or run was still there when the retention was over.
	outlived bool
	outcome  string
	// owners has the digest of each, one after the other.
	owners         string
	header, record string
	// bytes is the size of the copy's objects.
	bytes int64
}

const (
	rowFields    = 8
	outlivedWord = "outlived"
)

func rowOf(c *Copy) (row, error) {
	r := row{key: c.Key, position: positionOf(c.Key), savedAt: c.Header.SavedAt.Unix(), outcome: c.Record.Outcome, bytes: c.Bytes}
	if strings.ContainsAny(r.outcome, "\t\n") {
		r.outcome = ""
	}
	for _, owner := range c.Record.Owners {
		r.owners += ownerDigest(owner.Kind.GroupKind().Kind, owner.Name)
	}
	header, headerErr := json.Marshal(c.Header)
	record, recordErr := json.Marshal(c.Record)
	r.header = string(header)
	r.record = string(record)
	return r, errors.Join(headerErr, recordErr)
}

func (r row) appendTo(line []byte) []byte {
	state := ""
	if r.outlived {
		state = outlivedWord
	}
	fields := [rowFields]string{
		r.key.String(), strconv.FormatInt(r.savedAt, 10), state, r.outcome, r.owners, r.header, r.record, strconv.FormatInt(r.bytes, 10),
	}
	for _, field := range fields {
		line = append(line, field...)
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	return line
}

// parseRow shares the line's memory.
func parseRow(line string) (_ row, ok bool) {
	var fields [rowFields]string
	rest := strings.TrimSuffix(line, "\n")
	for i := range fields {
		fields[i], rest, _ = strings.Cut(rest, "\t")
	}
	key, isCopy := archive.ParseCopyKey(fields[0])
	savedAt, err := strconv.ParseInt(fields[1], 10, 64)
	bytes, _ := strconv.ParseInt(fields[7], 10, 64) // A row need not have a size.
	return row{
		key: key, position: positionOf(key), savedAt: savedAt, outlived: fields[2] == outlivedWord,
		outcome: fields[3], owners: fields[4], header: fields[5], record: fields[6], bytes: bytes,
	}, isCopy && err == nil
}

// size is about that of its line.
func (r row) size() int {
	return len(r.key.Prefix) + len(r.owners) + len(r.header) + len(r.record) + 80
}

// decode fails with ErrUnreadable.
func (r row) decode(b bucket.Bucket) (*Copy, error) {
	c, err := decodeCopy(b, detached(r.key), []byte(r.header), []byte(r.record))
	if err != nil {
		return nil, err
	}
	c.Bytes = r.bytes
	c.retained = retained{since: time.Unix(r.savedAt, 0), outlived: r.outlived}
	return c, nil
}

// keys returns those of the objects of the row's copy.
func (r row) keys() []string {
	c := &Copy{Key: detached(r.key)}
	if strings.Contains(r.header, `"beside"`) {
		_ = json.Unmarshal([]byte(r.header), &c.Header) // A sweep takes a log that no copy names.
	}
	return c.keys()
}

// detached returns a key that does not hold on to its row's memory.
func detached(key archive.CopyKey) archive.CopyKey {
	own, _ := archive.ParseCopyKey(key.String())
	return own
}

// replaces returns the keys of the copies that the row's copy replaces.
func (r row) replaces() (keys []archive.CopyKey) {
	var header Header
	if !strings.Contains(r.header, `"replaces"`) || json.Unmarshal([]byte(r.header), &header) != nil || header.Version != formatVersion {
		return nil
	}
	for _, id := range header.Replaces {
		key, ok := archive.ParseCopyKey(r.key.Prefix + id + archive.CopySuffix)
		if ok && key.Prefix == r.key.Prefix && key.ID != r.key.ID {
			keys = append(keys, key)
		}
	}
	return keys
}

// hasOwner can be true by chance.
func hasOwner(digests, digest string) bool { return strings.Contains(digests, digest) }

// newestFirst puts an object's rows next to each other. Of two rows for one copy, the one that keeps it longer comes first.
func newestFirst(a, b row) int {
	return cmp.Or(
		cmp.Compare(b.position, a.position), cmp.Compare(a.key.Prefix, b.key.Prefix), cmp.Compare(a.key.ID, b.key.ID),
		cmp.Compare(b.savedAt, a.savedAt), cmp.Compare(btoi(b.outlived), btoi(a.outlived)),
	)
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
