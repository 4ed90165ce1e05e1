package api

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"net/url"
	"strconv"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
)

// Attempt names one of a pod's logs: by its Number if ByNumber is set, and else the last or the previous one.
type Attempt struct {
	Container          string
	ByNumber, Previous bool
	Number             int
}

// AttemptOf uses a number only where it must, since the records of earlier releases have none.
func AttemptOf(log archive.Log) Attempt {
	if log.Earlier {
		return Attempt{Container: log.Container, ByNumber: true, Number: int(log.Attempt)}
	}
	return Attempt{Container: log.Container, Previous: log.Previous}
}

// Values are the attempt's parameters in a URL. The Container is not among them, since the path has it.
func (a Attempt) Values() url.Values {
	if a.ByNumber {
		return url.Values{"attempt": {strconv.Itoa(a.Number)}}
	}
	return url.Values{"previous": {strconv.FormatBool(a.Previous)}}
}

// ParseAttempt is the reverse of Values. It leaves a bad number to In.
func ParseAttempt(container string, values url.Values) Attempt {
	return Attempt{
		Container: container, Previous: values.Get("previous") == "true",
		ByNumber: values.Has("attempt"), Number: number(values, "attempt", 0),
	}
}

// In returns a record's entry for the attempt, which is zero if there is none.
func (a Attempt) In(record *archive.Record) (archive.Log, error) {
	if !a.ByNumber {
		log, _ := record.Log(a.Container, a.Previous)
		return log, nil
	}
	if a.Number < 1 || a.Number > math.MaxInt32 {
		return archive.Log{}, Invalid("attempt")
	}
	log, _ := record.Attempt(a.Container, int32(a.Number))
	return log, nil
}

// RangeValues are the parameters of an excerpt.
func RangeValues(a Attempt, lines logtext.Range) url.Values {
	values := a.Values()
	values.Set("from", strconv.Itoa(lines.From))
	values.Set("to", strconv.Itoa(lines.To))
	values.Set("count", strconv.Itoa(lines.Count))
	return values
}

// ParseRange reads what RangeValues adds to an attempt's. It leaves a bad number to CheckRange.
func ParseRange(values url.Values) logtext.Range {
	return logtext.Range{From: number(values, "from", 0), To: number(values, "to", 0), Count: number(values, "count", logtext.MaxLines)}
}

// CheckRange refuses what is not fit for an excerpt.
func CheckRange(lines logtext.Range) error {
	return cmp.Or(
		checkNumber("from", lines.From, 0, math.MaxInt32),
		checkNumber("to", lines.To, 0, math.MaxInt32),
		checkNumber("count", lines.Count, 1, logtext.MaxLines),
	)
}

// VerifiedText unpacks a stored log. The text ends in an error unless it has the log's digest.
// Closing the text closes gzipped, and so does a failure.
func VerifiedText(gzipped io.ReadCloser, log archive.Log) (io.ReadCloser, error) {
	text, err := gzip.NewReader(gzipped)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the stored log is damaged: %w", err), gzipped.Close())
	}
	return &verified{Closer: gzipped, text: text, digest: sha256.New(), want: log.Digest}, nil
}

type verified struct {
	io.Closer
	text   io.Reader
	digest hash.Hash
	want   string
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.text.Read(p)
	v.digest.Write(p[:n])
	if errors.Is(err, io.EOF) && fmt.Sprintf("sha256:%x", v.digest.Sum(nil)) != v.want {
		return n, logtext.ErrAnotherLog
	}
	return n, err
}
