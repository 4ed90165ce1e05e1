package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format string

// The formats.
const (
	AsTable Format = "table"
	AsWide  Format = "wide"
	AsJSON  Format = "json"
	AsYAML  Format = "yaml"
)

// Formats lists the values of -o.
func Formats() []string {
	return []string{string(AsTable), string(AsWide), string(AsJSON), string(AsYAML)}
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if value = strings.ToLower(value); !slices.Contains(Formats(), value) {
		return errors.New("use table, wide, json or yaml")
	}
	*f = Format(value)
	return nil
}

// Structured reports whether f is for programs.
func (f Format) Structured() bool { return f == AsJSON || f == AsYAML }

// Write prints one value as JSON or YAML.
func Write[T any](w io.Writer, f Format, value T) error {
	text, err := encode(f, value, "")
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

// WriteItems prints {"items": [...]} as JSON or YAML, one item at a time.
func WriteItems[T any](w io.Writer, f Format, items iter.Seq[T]) error {
	opening, before, between, closing, empty := "{\n  \"items\": [", "\n    ", ",", "\n  ]\n}\n", "]\n}\n"
	if f == AsYAML {
		opening, before, between, closing, empty = "items:", "\n- ", "", "\n", " []\n"
	}
	out, separator, end := bufio.NewWriter(w), "", empty
	fmt.Fprint(out, opening)
	for item := range items {
		text, err := encode(f, item, strings.Repeat(" ", len(before)-1))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s%s", separator, before, bytes.TrimSpace(text))
		separator, end = between, closing
	}
	fmt.Fprint(out, end)
	return out.Flush()
}

// encode indents each line but the first.
func encode[T any](f Format, value T, indent string) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	text := escapeControls(buffer.Bytes(), f)
	if f == AsYAML {
		var err error
		if text, err = yaml.JSONToYAML(text); err != nil {
			return nil, err
		}
	}
	return bytes.TrimRight(bytes.ReplaceAll(text, []byte("\n"), []byte("\n"+indent)), " "), nil
}

// escapeControls finishes the work of encoding/json, which leaves DEL, the C1
// controls and bidirectional overrides as they are.
func escapeControls(text []byte, f Format) []byte {
	needsEscape := func(r rune) bool { return r != '\n' && unsafe(r) }
	if !bytes.ContainsFunc(text, needsEscape) {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		switch {
		case f == AsYAML && unicode.Is(unicode.Bidi_Control, r):
			// The YAML encoder would write these raw again, so they become plain text.
			out = fmt.Appendf(out, `\\u%04x`, r)
		case needsEscape(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return out
}
