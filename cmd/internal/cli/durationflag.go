package cli

import "podlapse.io/podlapse/reaper/stamp"

// durationFlag takes the spellings of podlapse's settings.
type durationFlag struct{ stamp.Duration }

func (f *durationFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Duration.String()
}

// Type implements pflag.Value.
func (*durationFlag) Type() string { return "duration" }

// Set implements pflag.Value.
func (f *durationFlag) Set(value string) (err error) {
	f.Duration, err = stamp.ParseDuration(value)
	return err
}
