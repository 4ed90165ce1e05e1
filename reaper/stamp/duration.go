package stamp

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a length of time, or Never. The zero Duration is unset, and like
// Never it does not elapse, so a forgotten field cannot delete a pod.
type Duration struct {
	code int64 // 0 is unset, -1 is never, otherwise nanoseconds plus one
}

// Never returns the Duration that does not elapse.
func Never() Duration { return Duration{code: -1} }

// After returns the Duration that elapses after d, or at once if d is negative.
func After(d time.Duration) Duration { return Duration{code: int64(max(d, 0)) + 1} }

// Finite returns the length of d, and whether it has one.
func (d Duration) Finite() (time.Duration, bool) {
	if d.code <= 0 {
		return 0, false
	}
	return time.Duration(d.code - 1), true
}

// IsFinite reports whether d elapses.
func (d Duration) IsFinite() bool { return d.code > 0 }

// IsZero reports whether d is unset. A Duration of no time at all is set.
func (d Duration) IsZero() bool { return d.code == 0 }

// Longer reports whether d elapses after other does, or only other elapses.
func (d Duration) Longer(other Duration) bool {
	return other.IsFinite() && (!d.IsFinite() || d.code > other.code)
}

// String returns "never", or Go's spelling without trailing zero units.
func (d Duration) String() string {
	length, ok := d.Finite()
	if !ok {
		return "never"
	}
	text := length.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("duration %w", err)
	}
	*d = parsed
	return nil
}
