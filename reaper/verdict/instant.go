package verdict

import "time"

// instant is a time in a third of the space: microseconds since year 1, rounded
// up, which covers every year that RFC 3339 can write.
type instant int64

// The offset makes the zero time.Time the zero instant.
var zeroMicros = time.Time{}.UnixMicro()

func instantOf(t time.Time) instant {
	return instant(t.Add(time.Microsecond-1).UnixMicro() - zeroMicros)
}

func (i instant) time() time.Time { return time.UnixMicro(int64(i) + zeroMicros).UTC() }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
