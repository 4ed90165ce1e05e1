package logtext

import (
	"slices"
	"unicode/utf8"
)

// Color is a code that sets the style from a byte of a line's text on. It lasts into the lines after.
type Color struct {
	At int `json:"at"`
	// Parameters are those of the code, such as "1;31".
	Parameters string `json:"parameters"`
}

const (
	// maxColorBytes bounds the colours of one line, and colorOverhead is what each takes besides its parameters.
	maxColorBytes = 12 << 10
	colorOverhead = 32
	// maxColumns bounds the work of one move. Programs move left by about that much to reach a line's start.
	maxColumns = 999
)

func (c Color) bytes() int { return colorOverhead + len(c.Parameters) }

// drawing is what is seen of a line so far. New text replaces all from the cursor on, so that the last drawing counts.
// Its offsets count the omitted bytes too.
type drawing struct {
	// text lacks omitted bytes at cutAt.
	text           []byte
	cutAt, omitted int
	cursor         int
	// intact falls to each offset from which the line is erased.
	intact int

	keepsColors bool
	colors      []Color
	colorBytes  int
}

func (d *drawing) size() int { return len(d.text) + d.omitted }

// indexOf returns the place of an offset in text.
func (d *drawing) indexOf(offset int) int {
	if offset <= d.cutAt {
		return offset
	}
	return max(offset-d.omitted, d.cutAt)
}

func (d *drawing) print(text []byte) {
	if d.cursor < d.size() {
		d.eraseToEnd()
	}
	d.text = append(d.text, text...)
	d.cursor += len(text)
}

func (d *drawing) eraseToEnd() {
	d.text = d.text[:d.indexOf(d.cursor)]
	d.omitted = d.cursor - len(d.text)
	d.intact = min(d.intact, d.cursor)
	// A colour outlasts the text that it was set for.
	for i := len(d.colors) - 1; i >= 0 && d.colors[i].At > d.cursor; i-- {
		d.colors[i].At = d.cursor
	}
}

// moveLeft takes each character for a column, and each omitted byte too.
func (d *drawing) moveLeft(columns int) {
	if columns >= maxColumns {
		d.cursor = 0
		return
	}
	for ; columns > 0 && d.cursor > 0; columns-- {
		_, width := utf8.DecodeLastRune(d.text[:d.indexOf(d.cursor)])
		if d.isOmitted(d.cursor - 1) {
			width = 1
		}
		d.cursor -= width
	}
}

// moveRight stops at the end of the text.
func (d *drawing) moveRight(columns int) {
	for columns = min(columns, maxColumns); columns > 0 && d.cursor < d.size(); columns-- {
		_, width := utf8.DecodeRune(d.text[d.indexOf(d.cursor):])
		if d.isOmitted(d.cursor) {
			width = 1
		}
		d.cursor += width
	}
}

func (d *drawing) isOmitted(offset int) bool { return offset >= d.cutAt && offset < d.cutAt+d.omitted }

// addColor drops the earliest colours of a line that has too many, since the latest decide how the next line looks.
func (d *drawing) addColor(parameters []byte) {
	if !d.keepsColors {
		return
	}
	color := Color{At: d.size(), Parameters: string(parameters)}
	d.colors = append(d.colors, color)
	d.colorBytes += color.bytes()
	for d.colorBytes > maxColorBytes {
		d.colorBytes -= d.colors[0].bytes()
		d.colors = d.colors[1:]
	}
}

// keepEnds omits all but about n bytes at each end.
func (d *drawing) keepEnds(n int) {
	if d.omitted == 0 {
		d.cutAt = runeStart(d.text, n)
	}
	tail := max(runeStart(d.text, len(d.text)-n), d.cutAt)
	d.omitted += tail - d.cutAt
	d.text = slices.Delete(d.text, d.cutAt, tail)
}

// fit keeps the ends of a line that would be shown in more than limit bytes.
func (d *drawing) fit(limit int) {
	if d.omitted > 0 || len(d.text) > limit {
		d.keepEnds(shareOf(limit, 2))
	}
}

// ends returns the two parts of the text. Unless something is omitted, the first is empty.
func (d *drawing) ends() (start, end fragment) {
	if d.omitted == 0 {
		return fragment{}, fragment{text: d.text}
	}
	return fragment{text: d.text[:d.cutAt]}, fragment{offset: d.cutAt + d.omitted, text: d.text[d.cutAt:]}
}

// line shares no memory with the drawing.
func (d *drawing) line() Line {
	line := Line{Text: join(d.ends()), Omitted: int64(d.omitted), Colors: slices.Clone(d.colors)}
	for i, color := range line.Colors {
		if d.omitted > 0 && color.At > d.cutAt {
			line.Colors[i].At = d.indexOf(color.At) + len(gap)
		}
	}
	return line
}
