package failing

import (
	"bytes"
	"iter"
	"slices"
)

// The usual names of fields, in lower case.
var (
	levelKeys = []string{
		"level", "lvl", "severity", "levelname", "log.level", "loglevel", "log_level", "level_name", "@level", "@l", "status",
	}
	messageKeys = []string{"msg", "message", "@message", "@m", "@mt", "event", "output", "log"}
	errorKeys   = []string{"error", "err", "exception", "error.message", "errormessage", "error_message", "exc_info"}
	noErrors    = []string{"", "null", "nil", "<nil>", "none", "false", "0"}
)

// entry is what counts of a line in JSON or logfmt. Its texts keep their escapes.
type entry struct {
	level level
	// detail is a second message, such as that of a nested error.
	message, detail, fault []byte
}

// entryOf is false for any other line. It takes one that lacks its middle, too.
func entryOf(text []byte) (e entry, ok bool) {
	isJSON := bytes.HasPrefix(text, []byte(`{"`)) || bytes.HasPrefix(text, []byte(`{ "`))
	if !isJSON && !startsWithPair(text) {
		return e, false
	}
	for key, value := range fieldsOf(text) {
		e.set(key, value)
	}
	if e.level == levelUnsaid && e.fault != nil && isJSON {
		e.level = levelError
	}
	return e, isJSON || e.level != levelUnsaid
}

// set keeps the first field of each kind.
func (e *entry) set(key, value []byte) {
	switch {
	case e.level == levelUnsaid && isOneOf(key, levelKeys):
		e.level = levelNamed(value)
	case e.message == nil && isOneOf(key, messageKeys):
		e.message = value
	case e.detail == nil && isOneOf(key, messageKeys):
		e.detail = value
	case e.fault == nil && isOneOf(key, errorKeys) && !isOneOf(value, noErrors):
		e.fault = value
	}
}

func isOneOf(word []byte, known []string) bool {
	return slices.ContainsFunc(known, func(k string) bool { return len(k) == len(word) && hasPrefixFold(word, k) })
}

func startsWithPair(text []byte) bool {
	key, rest := cutToken(text)
	return len(key) > 0 && bytes.HasPrefix(rest, []byte("="))
}

// fieldsOf yields each key that has a plain value, at any depth.
func fieldsOf(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for len(text) > 0 {
			key, rest := cutToken(text)
			if len(rest) == 0 {
				return
			}
			text = rest[1:]
			if rest[0] == ':' {
				text = bytes.TrimLeft(text, " ")
			} else if rest[0] != '=' {
				continue
			}
			var value []byte
			value, text = cutToken(text)
			if len(value) > 0 && !yield(key, value) {
				return
			}
		}
	}
}

// cutToken cuts off a quoted text, which it returns without its quotes, or a bare word.
func cutToken(text []byte) (token, rest []byte) {
	if len(text) == 0 || text[0] != '"' {
		end := bytes.IndexAny(text, ` =,{}[]"`)
		if end < 0 {
			return text, nil
		}
		return text[:end], text[end:]
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[1:i], text[i+1:]
		}
	}
	return text[1:], nil
}
