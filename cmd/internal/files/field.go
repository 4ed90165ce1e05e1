package files

import (
	"fmt"
	"reflect"
	"strings"
)

// Entry is one label or annotation.
type Entry struct {
	Line int
	// Text is the value as it would read in quotes, or empty for a mapping or list.
	Key, Text string
	// Problem is empty if the value is a string. Else it names the key and the fix.
	Problem string
}

// Decode reads the field at a path such as "spec.podGC" into a pointer, which
// stays as it is if the field is absent. Unknown fields are ignored.
func (o *Object) Decode(path string, into any) error {
	if value := o.field(path); !value.isNull() {
		return o.decode(value, path, into)
	}
	return nil
}

// Entries lists a map of strings, such as "metadata.labels", in the file's order.
// A value that is no map gives one entry with no key.
func (o *Object) Entries(path string) []Entry {
	mapping := o.field(path)
	if !mapping.isNull() && !mapping.isObject() {
		return []Entry{{Line: mapping.Line, Problem: path + ": " + describe(mapping) + "; write a mapping of keys to values"}}
	}
	var entries []Entry
	for key, value := range mapping.members() {
		entry := Entry{Line: value.Line, Key: key}
		if !value.isNull() && !value.isObject() && !value.isArray() {
			entry.Text = value.text()
		}
		if !value.isNull() && !value.isString() {
			entry.Problem = fmt.Sprintf("%s[%q]: %s; %s", path, excerpt(key), describe(value), fixFor(value, reflect.TypeFor[string]()))
		}
		entries = append(entries, entry)
	}
	return entries
}

func (o *Object) field(path string) fragment {
	value := o.body
	for key := range strings.SplitSeq(path, ".") {
		value = value.member(key)
	}
	return value
}
