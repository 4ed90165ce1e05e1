package flags

import (
	"errors"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/stamp"
)

// Time takes a time, or how long ago it was. "never" is the zero time, which sets no bound.
type Time struct {
	time.Time
	text string
}

func (f *Time) String() string { return f.text }

// Type implements pflag.Value.
func (*Time) Type() string { return "time" }

// Set implements pflag.Value.
func (f *Time) Set(text string) error {
	f.text = text
	f.Time = time.Time{}
	if !strings.ContainsAny(strings.TrimPrefix(strings.TrimSpace(text), "-"), "-:/") {
		ago, err := stamp.ParseDuration(text)
		if length, finite := ago.Finite(); finite {
			f.Time = time.Now().Add(-length)
		}
		return err
	}
	at, err := ParseTime(text)
	if err != nil {
		at, err = time.ParseInLocation(time.DateOnly, strings.TrimSpace(text), time.Local)
	}
	if err != nil {
		return errors.New("write a length such as 2h, a date such as 2030-01-31, or a time with its zone, such as 2030-01-31T12:00:00Z")
	}
	f.Time = at
	return nil
}

// ParseTime reads RFC 3339, also in lower case and with a space.
func ParseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
}
