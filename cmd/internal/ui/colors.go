package ui

import (
	"fmt"
	"image/color"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/cellbuf"

	"podlapse.io/podlapse/reaper/archive/logtext"
)

// span is a part of a line. Its classes are ours, and its text the user's.
type span struct {
	Class, Text string
	Matches     bool
}

// pen is the style in force, which lasts from one line to the next.
type pen struct {
	style  cellbuf.Style
	parser *ansi.Parser
}

// terminalCodes set a style, or move or erase. Any other sequence stays in the text, to be shown escaped.
// The bound keeps a code's parameters within what the parser holds.
var terminalCodes = regexp.MustCompile(`\x1b\[\??[0-9]{0,9}(?:[;:][0-9]{0,9}){0,24}[A-Za-z]|\x1b\(B`)

// paint splits a line by its colours. What a terminal would have written over is shown on a line of its own.
func (p *pen) paint(line string) (spans []span) {
	line = strings.ReplaceAll(strings.Trim(line, "\r"), "\r", "\n")
	at := 0
	add := func(end int) {
		if end > at {
			spans = append(spans, span{Class: p.classes(), Text: line[at:end]})
		}
	}
	for _, code := range terminalCodes.FindAllStringIndex(line, -1) {
		add(code[0])
		p.apply(line[code[0]:code[1]])
		at = code[1]
	}
	add(len(line))
	return spans
}

func (p *pen) apply(code string) {
	if p.parser == nil {
		p.parser = ansi.NewParser()
	}
	ansi.DecodeSequence(code, ansi.NormalState, p.parser)
	if p.parser.Command() == 'm' {
		cellbuf.ReadStyle(p.parser.Params(), &p.style)
	}
}

// classes use eight colours, which the style sheet keeps readable in both themes. So no style can hide text.
func (p *pen) classes() string {
	var classes []string
	paint := func(prefix string, c color.Color) {
		if c != nil {
			classes = append(classes, fmt.Sprint(prefix, int(ansi.Convert16(c))%8))
		}
	}
	paint("fg", p.style.Fg)
	paint("bg", p.style.Bg)
	for _, attribute := range []struct {
		class string
		isSet bool
	}{
		{"bold", p.style.Attrs&cellbuf.BoldAttr != 0},
		{"faint", p.style.Attrs&cellbuf.FaintAttr != 0},
		{"italic", p.style.Attrs&cellbuf.ItalicAttr != 0},
		{"underline", p.style.UlStyle != cellbuf.NoUnderline},
	} {
		if attribute.isSet {
			classes = append(classes, attribute.class)
		}
	}
	return strings.Join(classes, " ")
}

// mark splits a line by the matches of a search, and drops its colours.
func mark(line string, expression *regexp.Regexp) (spans []span) {
	line = terminalCodes.ReplaceAllLiteralString(strings.Trim(line, "\r"), "")
	const mostMarks = 50
	at := 0
	for _, match := range expression.FindAllStringIndex(line, mostMarks) {
		spans = append(spans, span{Text: line[at:match[0]]}, span{Text: line[match[0]:match[1]], Matches: true})
		at = match[1]
	}
	return append(spans, span{Text: line[at:]})
}

var wordOrSign = regexp.MustCompile(`\w+|\W`)

// acrossColors finds a text as it is shown, also where the colour changes between its words.
func acrossColors(text string) logtext.Grep {
	parts := wordOrSign.FindAllString(text, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	pattern := strings.Join(parts, `(?:\x1b\[[0-9;]*[mK])*`)
	if len(pattern) > logtext.MaxPatternBytes {
		return logtext.Grep{Pattern: text, Fixed: true, IgnoreCase: true}
	}
	return logtext.Grep{Pattern: pattern, IgnoreCase: true}
}
