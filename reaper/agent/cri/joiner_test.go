package cri

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// whole joins one file, which it is given in reads of that size.
func whole(records []byte, size int) (text []byte, damaged int) {
	var j Joiner
	for end, at := 0, 0; ; {
		end = min(end+size, len(records))
		var used int
		text, used = j.Append(text, records[at:end])
		at += used
		if end == len(records) {
			text = j.EndFile(text, records[at:])
			return j.Flush(text), j.Damaged
		}
	}
}

// The tables write T1 for a time in a record, and t1 for the same in the text.
var times = strings.NewReplacer(
	"T1", "2026-03-01T12:00:01.5Z", "T2", "2026-03-01T12:00:02Z", "T3", "2026-03-01T12:00:03.123456789Z",
	"t1", "2026-03-01T12:00:01.500000000Z", "t2", "2026-03-01T12:00:02.000000000Z", "t3", "2026-03-01T12:00:03.123456789Z",
)

var long = strings.Repeat("x", 3*LongRecord)

var cases = map[string]struct {
	records, text string
	damaged       int
}{
	"nothing":            {"", "", 0},
	"lines of both":      {"T1 stdout F out\nT2 stderr F err\n", "t1 out\nt2 err\n", 0},
	"an empty line":      {"T1 stdout F \n", "t1 \n", 0},
	"any byte":           {"T1 stdout F \x00\xff\r a  b \n", "t1 \x00\xff\r a  b \n", 0},
	"pieces":             {"T1 stdout P a\nT2 stdout P b\nT3 stdout F \n", "t1 ab\n", 0},
	"conmon's bare F":    {"T1 stdout P a\nT2 stdout F\n", "t1 a\n", 0},
	"an empty piece":     {"T1 stdout P \nT2 stdout F a\n", "t2 a\n", 0},
	"further tags":       {"T1 stdout P:x a\nT2 stdout F:y:z b\n", "t1 ab\n", 0},
	"no final newline":   {"T1 stdout F a\nT2 stdout P b\n", "t1 a\nt2 b", 0},
	"on neither stream":  {"T1 stdout P a\nT2 stderr P b\n", "t1 ab", 0},
	"a line in between":  {"T1 stdout P a\nT2 stderr F err\nT3 stdout F b\n", "t1 ab\nt2 err\n", 0},
	"both in pieces":     {"T1 stdout P a\nT2 stderr P x\nT3 stdout F b\nT3 stdout F c\nT3 stderr F y\n", "t1 ab\nt2 xy\nt3 c\n", 0},
	"one long record":    {"T1 stdout F " + long + "\nT2 stdout F a\n", "t1 " + long + "\nt2 a\n", 0},
	"a record in a line": {"T1 stdout F T2 stderr F a\n", "t1 T2 stderr F a\n", 0},
	"zones, as a kubelet prints them": {
		"2026-03-01T08:00:01.000000001+00:00 stdout F a\n2026-03-01T08:00:01.1+05:30 stdout F b\n",
		"2026-03-01T08:00:01.000000001Z a\n2026-03-01T08:00:01.100000000+05:30 b\n", 0,
	},

	"a torn last record":        {"T1 stdout F a\nT2 stdout F hal", "t1 a\nt2 hal\n", 1},
	"torn in its header":        {"T1 stdout F a\nT2 std", "t1 a\n", 1},
	"torn, and the next behind": {"T1 stdout F a\n2026-03-0T3 stdout F b\n", "t1 a\nt3 b\n", 1},
	"zeros from a crash":        {"T1 stdout F a\n\x00\x00\x00T3 stdout F b\n", "t1 a\nt3 b\n", 1},
	"a long run of them":        {"T1 stdout F a\n" + strings.Repeat("\x00", 2*LongRecord) + "\nT3 stdout F b\n", "t1 a\nt3 b\n", 1},
	"within a line":             {"T1 stdout P a\n?\nT3 stdout F b\n", "t1 ab\n", 1},
	"each sort of malformed": {
		"\n{\"log\":\"a\"}\nT1 stdin F a\nT1 stdout X a\nT1 stdout Fa\n2026-13-01T12:00:01Z stdout F a\n2026-03-01T12:00:01,5Z stdout F a\n" +
			"T3 stdout F b\n",
		"t3 b\n", 7,
	},
}

func TestRecordsBecomeLines(t *testing.T) {
	for name, c := range cases {
		for _, size := range []int{1, 7, 1 << 10, 1 << 30} {
			if size < len(c.records)/1000 {
				continue
			}
			text, damaged := whole([]byte(times.Replace(c.records)), size)
			assert.Equal(t, times.Replace(c.text), string(text), "%s, in reads of %d", name, size)
			assert.Equal(t, c.damaged, damaged, "%s, in reads of %d", name, size)
		}
	}
}

func TestALineThatNeverEndsHoldsUpTheOtherStreamForABoundedLength(t *testing.T) {
	var j Joiner
	text, _ := j.Append(nil, []byte(times.Replace("T1 stdout P progress\n")))
	const lines = 3 * maxHeld / 40
	for range lines {
		text, _ = j.Append(text, []byte(times.Replace("T2 stderr F warning\n")))
		assert.LessOrEqual(t, len(j.Held), maxHeld)
	}
	text, _ = j.Append(text, []byte(times.Replace("T3 stdout F done\n")))
	plain := strings.NewReplacer(times.Replace("t1 "), "", times.Replace("t2 "), "", times.Replace("t3 "), "").Replace(string(text))
	assert.Equal(t, "progress"+strings.Repeat("warning\n", lines)+"done\n", plain, "as a kubelet would print it")
}

func FuzzJoiner(f *testing.F) {
	for _, c := range cases {
		if len(c.records) < 1000 {
			f.Add([]byte(times.Replace(c.records)), uint8(3))
		}
	}
	f.Fuzz(func(t *testing.T, records []byte, size uint8) {
		if len(records) >= LongRecord {
			return
		}
		text, damaged := whole(records, len(records)+1)
		inPieces, damagedInPieces := whole(records, int(size)+1)
		assert.Equal(t, text, inPieces)
		assert.Equal(t, damaged, damagedInPieces)
		for line := range bytes.Lines(text) {
			timestamp, _, _ := bytes.Cut(line, []byte(" "))
			assert.True(t, parsesAsTime(timestamp), "%q", line)
		}
		// Whatever came before, the next record arrives.
		after, _ := whole(append(records, times.Replace("\nT1 stdout F \nT1 stderr F \nT3 stdout F next\n")...), 1<<30)
		assert.Contains(t, string(after), times.Replace("t3 next\n"))
	})
}

func parsesAsTime(text []byte) bool {
	_, ok := new(parser).cutTime(append(text, ' '))
	return ok
}
