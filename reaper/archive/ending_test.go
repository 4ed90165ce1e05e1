package archive

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestALongMessageKeepsItsSubjectAndItsReason(t *testing.T) {
	clipped := Clip("failed to pull " + strings.Repeat("é", 2*MaxMessage) + ": no space left")
	assert.Regexp(t, `^failed to pull é+ \.\.\. é+: no space left$`, clipped)
	assert.Equal(t, MaxMessage, utf8.RuneCountInString(clipped))
	assert.Equal(t, clipped, Clip(clipped))
}
