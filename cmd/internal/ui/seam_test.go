package ui

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

func TestAStreamGoesOnFromThePagesLastLine(t *testing.T) {
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	at := func(milliseconds int) time.Time { return start.Add(time.Duration(milliseconds) * time.Millisecond) }
	for name, test := range map[string]struct {
		nth    int
		stream []int
		want   string
	}{
		"in order":               {0, []int{1, 5, 6}, " 7@5 8@6"},
		"out of order":           {0, []int{1, 6, 5, 4, 9}, " 7@5 8@4 9@9"},
		"with equal times":       {1, []int{5, 5, 5, 6}, " 7@5 8@5 9@6"},
		"rotated":                {0, []int{6, 9, 3000, 3001}, " gap 8@6 9@9 10@3000 11@3001"},
		"rotated, and then over": {0, []int{6}, " gap 8@6"},
	} {
		s := seam{last: instant{At: at(5), Nth: test.nth}, number: 7}
		got := ""
		show := func(lines []logtext.Line, afterGap bool) {
			if afterGap && len(lines) > 0 {
				got += " gap"
			}
			for _, line := range lines {
				got += fmt.Sprint(" ", line.Number, "@", line.At.Sub(start).Milliseconds())
			}
		}
		for _, milliseconds := range test.stream {
			show(s.pass(logtext.Line{At: at(milliseconds)}))
		}
		show(s.release())
		assert.Equal(t, test.want, got, name)
	}
}
