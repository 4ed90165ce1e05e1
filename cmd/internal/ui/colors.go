package ui

import (
	"fmt"
	"image/color"
	"regexp"
	"slices"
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

// mark splits the spans of a line further, by the matches of a search. expression may be nil.
func mark(spans []span, expression *regexp.Regexp) (marked []span) {
	if expression == nil {
		return spans
	}
	var line strings.Builder
	for _, s := range spans {
		line.WriteString(s.Text)
	}
	const mostMarks = 50
	// Each edge starts or ends a match.
	edges := slices.Concat(expression.FindAllStringIndex(line.String(), mostMarks)...)
	at, matches := 0, false
	for _, s := range spans {
		for s.Text != "" {
			for len(edges) > 0 && edges[0] == at {
				edges = edges[1:]
				matches = !matches
			}
			length := len(s.Text)
			if len(edges) > 0 {
				length = min(length, edges[0]-at)
			}
			marked = append(marked, span{Class: s.Class, Text: s.Text[:length], Matches: matches})
			s.Text = s.Text[length:]
			at += length
		}
	}
	return marked
}
