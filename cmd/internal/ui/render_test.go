package ui

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/cmd/internal/output"
)

func TestAPageThatIsSentInPartsIsAsSafeAsAWholeOne(t *testing.T) {
	whole := strings.Repeat("<span>é\x1b[31m\u202e\r\n\x07</span>", 5000)
	var sent strings.Builder
	page := &safeWriter{to: &sent}
	for i := range len(whole) {
		_, err := io.WriteString(page, whole[i:i+1])
		require.NoError(t, err)
	}
	assert.Less(t, len(page.pending), len(whole)/4)
	require.NoError(t, page.flush())
	assert.Equal(t, output.SafeText(whole), sent.String())
}
