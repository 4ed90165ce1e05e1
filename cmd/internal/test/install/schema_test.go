package install

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"podlapse.io/podlapse/reaper/stamp"
	"podlapse.io/podlapse/webhook/policy"
)

func TestTheSchemaKnowsEverySetting(t *testing.T) {
	text, err := os.ReadFile(chart + "/values.schema.json")
	require.NoError(t, err)
	var schema struct {
		Properties map[string]struct{ PropertyNames struct{ Enum []stamp.Key } }
	}
	require.NoError(t, json.Unmarshal(text, &schema))

	assert.ElementsMatch(t, policy.AllKeys(), schema.Properties["defaults"].PropertyNames.Enum)
}
