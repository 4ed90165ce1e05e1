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

// paint splits a line by its colours.
func (p *pen) paint(line string, colors []logtext.Color) (spans []span) {
	at := 0
	add := func(end int) {
		end = min(end, len(line))
		if end > at {
			spans = append(spans, span{Class: p.classes(), Text: line[at:end]})
			at = end
		}
	}
	for _, color := range colors {
		add(color.At)
		p.apply(color.Parameters)
	}
	add(len(line))
	return spans
}

// knownParameters are those that the parser has room for.
var knownParameters = regexp.MustCompile(`^[0-9]{0,9}(?:[;:][0-9]{0,9}){0,24}$`)

func (p *pen) apply(parameters string) {
	if !knownParameters.MatchString(parameters) {
		return
	}
	if p.parser == nil {
		p.parser = ansi.NewParser()
	}
	ansi.DecodeSequence("\x1b["+parameters+"m", ansi.NormalState, p.parser)
	cellbuf.ReadStyle(p.parser.Params(), &p.style)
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

// mark splits a line by the matches of a search.
func mark(line string, expression *regexp.Regexp) (spans []span) {
	const mostMarks = 50
	at := 0
	for _, match := range expression.FindAllStringIndex(line, mostMarks) {
		spans = append(spans, span{Text: line[at:match[0]]}, span{Text: line[match[0]:match[1]], Matches: true})
		at = match[1]
	}
	return append(spans, span{Text: line[at:]})
}
