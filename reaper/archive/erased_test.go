package archive

import (
	"encoding/json"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fill gives each text under a value its own path, so that a field which is added later is filled too.
func fill(value reflect.Value, path string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("<" + path + ">")
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), path)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), path)
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				fill(inner, path+"."+field.Name)
			}
		}
	default:
	}
}

func TestATombstoneKeepsOnlyNamesAndWordsThatControllersChoose(t *testing.T) {
	var record Record
	fill(reflect.ValueOf(&record).Elem(), "")
	record.Labels = map[string]string{"token": "<own label>", "tekton.dev/pipeline": "<engine's label>"}
	record.Task = "<build(0:item)>"
	text, err := json.Marshal(record.Tombstone(Erasure{By: "ada"}))
	require.NoError(t, err)
	var kept []string
	for _, match := range regexp.MustCompile(`\\u003c(.*?)\\u003e`).FindAllStringSubmatch(string(text), -1) {
		kept = append(kept, match[1])
	}
	assert.ElementsMatch(t, []string{
		".Kind", ".Namespace", ".NamespaceUID", ".Name", ".UID", "engine's label", ".Owners.Kind", ".Owners.Name", ".Owners.UID", ".Node",
		".Group", ".Outcome", ".EndedBy", ".Stuck", ".DefaultContainer", ".Logs.Container", ".Logs.Reason", ".Reported.Tolerated",
		".Culprit.Pod", ".Culprit.UID", ".Culprit.Container", ".Culprit.Task", ".Culprit.Index", ".Culprit.Step",
		".Reported.Culprit.Pod", ".Reported.Culprit.UID", ".Reported.Culprit.Container", ".Reported.Culprit.Task",
		".Reported.Culprit.Index", ".Reported.Culprit.Step",
	}, kept)
}
