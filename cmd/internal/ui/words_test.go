package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALongTextLosesWholeWordsOfItsMiddle(t *testing.T) {
	assert.Equal(t, "a short one", brief("a short one"))
	for padding := range 12 {
		text := strings.Repeat("x", padding) + strings.Repeat(" überlastet", 100) + " because"
		assert.Regexp(t, `^x*( überlastet)+ \[…\]( überlastet)+ because$`, brief(text))
	}
	assert.Equal(t, strings.Repeat("é", 170)+" […] "+strings.Repeat("é", 110), brief(strings.Repeat("é", 1000)))
}

func TestTheTimesOfAMessageAreFound(t *testing.T) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	assert.Equal(t, []phrase{{Text: "held until ", At: at}, {Text: ", not 2026-13-01T12:00:00Z"}},
		withTimes("held until 2026-03-01T12:00:00Z, not 2026-13-01T12:00:00Z"))
}
