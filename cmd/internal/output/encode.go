package output

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Write prints one value in a structured format.
func Write[T any](w io.Writer, f Format, value T) error {
	if f.template != nil {
		return writeTemplate(w, f.template, value)
	}
	text, err := encode(f, value, "")
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

// WriteItems prints a listing in a structured format. A template sees {"items": [...]}, as JSON shows it.
func WriteItems[T Named](w io.Writer, f Format, items iter.Seq[T]) error {
	switch f.style {
	case asName:
		return writeNames(w, items)
	case asCustomColumns:
		return writeColumns(w, f, items)
	case asJSONPath, asGoTemplate:
		return writeTemplate(w, f.template, listing[T]{Items: slices.AppendSeq([]T{}, items), Warnings: f.Warnings})
	}
	return encodeItems(w, f, items)
}

type listing[T any] struct {
	Items    []T      `json:"items"`
	Warnings []string `json:"warnings,omitempty"`
}

// encodeItems writes a listing, and holds one item at a time.
func encodeItems[T any](w io.Writer, f Format, items iter.Seq[T]) error {
	opening, between, closing := "{\n  \"items\": ", ",\n  \"warnings\": ", "\n}\n"
	if f.style == asYAML {
		opening, between, closing = "items:", "\nwarnings:", "\n"
	}
	out := bufio.NewWriter(w)
	fmt.Fprint(out, opening)
	if err := encodeList(out, f, items); err != nil {
		return err
	}
	if len(f.Warnings) > 0 {
		fmt.Fprint(out, between)
		if err := encodeList(out, f, slices.Values(f.Warnings)); err != nil {
			return err
		}
	}
	fmt.Fprint(out, closing)
	return out.Flush()
}

// encodeList writes the value of a field at the top level.
func encodeList[T any](w io.Writer, f Format, entries iter.Seq[T]) error {
	opening, before, between, closing, empty := "[", "\n    ", ",", "\n  ]", "[]"
	if f.style == asYAML {
		opening, before, between, closing, empty = "", "\n- ", "", "", " []"
	}
	separator, end := opening, empty
	for entry := range entries {
		text, err := encode(f, entry, strings.Repeat(" ", len(before)-1))
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%s%s%s", separator, before, bytes.TrimSpace(text))
		separator, end = between, closing
	}
	fmt.Fprint(w, end)
	return nil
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
	if f.style == asYAML {
		var err error
		text, err = yaml.JSONToYAML(text)
		if err != nil {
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
		case f.style == asYAML && unicode.Is(unicode.Bidi_Control, r):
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
