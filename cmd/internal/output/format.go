package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"
)

type style string

const (
	asTable         style = "table"
	asWide          style = "wide"
	asJSON          style = "json"
	asYAML          style = "yaml"
	asName          style = "name"
	asJSONPath      style = "jsonpath"
	asGoTemplate    style = "go-template"
	asCustomColumns style = "custom-columns"
)

// Format is the value of -o, with the flags that go with it. The zero Format is a table.
type Format struct {
	// OfListing allows the formats that only a listing has.
	OfListing bool
	NoHeaders bool
	SortBy    Field
	// Warnings say what a listing may lack. JSON and YAML have them after the items.
	Warnings []string

	style    style
	template printers.ResourcePrinter
	columns  []column
}

// YAML is for what is always written so.
func YAML() Format { return Format{style: asYAML} }

// OrYAML is f if that can print one value, and else YAML.
func (f Format) OrYAML() Format {
	if f.style == asJSON || f.template != nil {
		return f
	}
	return YAML()
}

// Choices lists the values of -o. Those that end in "=" take an argument.
func (f *Format) Choices() []string {
	choices := []string{"table", "wide", "json", "yaml", "jsonpath=", "go-template="}
	if f.OfListing {
		choices = append(choices, "custom-columns=", "name")
	}
	return choices
}

func (f *Format) String() string { return string(cmp.Or(f.style, asTable)) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) (err error) {
	word, argument, hasArgument := strings.Cut(value, "=")
	word = strings.ToLower(word)
	switch takesArgument := slices.Contains(f.Choices(), word+"="); {
	case takesArgument && argument == "":
		return fmt.Errorf("%s needs its argument, as in %s", word, examples[style(word)])
	case !takesArgument && (hasArgument || !slices.Contains(f.Choices(), word)):
		return errors.New("use " + strings.ReplaceAll(strings.Join(f.Choices(), ", "), "=", "=..."))
	}
	f.style = style(word)
	f.template = nil
	switch f.style {
	case asJSONPath:
		f.template, err = jsonPathPrinter(argument)
	case asGoTemplate:
		f.template, err = goTemplatePrinter(argument)
	case asCustomColumns:
		f.columns, err = parseColumns(argument)
	}
	return err
}

var examples = map[style]string{
	asJSONPath:      "jsonpath='{.items[*].name}'",
	asGoTemplate:    "go-template='{{len .items}}'",
	asCustomColumns: "custom-columns=NAME:.name,NAMESPACE:.namespace",
}

// Structured reports whether f is for programs.
func (f Format) Structured() bool { return f.style != "" && f.style != asTable && f.style != asWide }

// Wide reports whether a table has its further columns.
func (f Format) Wide() bool { return f.style == asWide }
