package files

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// mismatch is a value that does not fit its field. The decoder's own errors
// name neither map keys, nor indexes, nor lines.
type mismatch struct {
	line          int
	path, problem string
}

// findMismatch returns the first value that cannot be decoded into t, or nil.
func findMismatch(value fragment, t reflect.Type, path string) *mismatch {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opaque := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch {
	case !opaque && value.isObject() && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		return findInObject(value, t, path)
	case !opaque && value.isArray() && t.Kind() == reflect.Slice:
		return findInArray(value, t.Elem(), path)
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(value.JSON, reflect.New(t).Interface())
	if err == nil {
		return nil
	}
	if fix := fixFor(value, t); fix != "" && (!opaque || t == timeType) {
		return &mismatch{value.Line, path, describe(value) + "; " + fix}
	}
	return &mismatch{value.Line, path, describe(value) + " that does not fit: " + excerpt(err.Error())}
}

func findInObject(object fragment, t reflect.Type, path string) (found *mismatch) {
	for key, value := range object.members() {
		if t.Kind() == reflect.Map {
			found = findMismatch(value, t.Elem(), fmt.Sprintf("%s[%q]", path, excerpt(key)))
		} else if field := fieldType(t, key); field != nil {
			found = findMismatch(value, field, strings.TrimPrefix(path+"."+key, "."))
		}
		if found != nil {
			break
		}
	}
	return found
}

func findInArray(array fragment, element reflect.Type, path string) *mismatch {
	i := 0
	for value := range array.elements() {
		if found := findMismatch(value, element, fmt.Sprintf("%s[%d]", path, i)); found != nil {
			return found
		}
		i++
	}
	return nil
}

func fieldType(t reflect.Type, key string) reflect.Type {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			if inlined := fieldType(field.Type, key); inlined != nil {
				return inlined
			}
		} else if name == key {
			return field.Type
		}
	}
	return nil
}

var timeType = reflect.TypeFor[metav1.Time]()

func fixFor(value fragment, t reflect.Type) string {
	if t == timeType {
		return `write a time such as "2026-01-02T15:04:05Z"`
	}
	switch t.Kind() {
	case reflect.String:
		if value.isObject() || value.isArray() {
			return "write a string in quotes"
		}
		return fmt.Sprintf("write %q", excerpt(value.text()))
	case reflect.Bool:
		return "write true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("write a whole number of at most %d bits, without quotes", t.Bits())
	case reflect.Slice:
		return "write a list"
	case reflect.Map, reflect.Struct:
		return "write a mapping of keys to values"
	}
	return ""
}

func describe(value fragment) string {
	switch {
	case value.isObject():
		return "the value is a mapping"
	case value.isArray():
		return "the value is a list"
	case value.isNull():
		return "the value is null"
	case value.isString():
		return fmt.Sprintf("%.60q is a string", value.text())
	case value.isBool():
		return value.text() + " is a boolean"
	}
	return excerpt(value.text()) + " is a number"
}
