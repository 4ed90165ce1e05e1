package flags

import (
	"podlapse.io/podlapse/reaper/stamp"
)

// Duration takes the spellings of podlapse's settings.
type Duration struct{ stamp.Duration }

func (f *Duration) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Duration.String()
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// Set implements pflag.Value.
func (f *Duration) Set(value string) (err error) {
	f.Duration, err = stamp.ParseDuration(value)
	return err
}
