package logtext

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// maxParameterBytes has room for two colours in RGB, and some attributes. A code that has more is dropped, and has no effect.
const maxParameterBytes = 64

// terminal draws one line, which it takes in parts of any size. An escape code that is not finished ends with its line.
//
// It steps through the library's state table, and only inside a code. The library's Parser and Strip take a call for each
// byte of text too, and would take bytes of invalid UTF-8 for the start of a code.
type terminal struct {
	drawing
	state parser.State
	// parameters are those of the present code. length counts them all, also those that do not fit.
	parameters [maxParameterBytes]byte
	length     int
	// isAfterCode says that the latest byte ended a code.
	isAfterCode bool
	// hasLeftRow says that the cursor has moved up or down since the latest text, so that an erase is meant for another line.
	hasLeftRow bool
}

// begin starts a line, whose text is appended to room. The text is never longer than what was written, so room may be that itself.
func (t *terminal) begin(room []byte) {
	t.drawing = drawing{text: room[:0], keepsColors: t.keepsColors}
	t.state = parser.GroundState
	t.isAfterCode = false
	t.hasLeftRow = false
}

// write takes no newline.
func (t *terminal) write(part []byte) {
	for at := 0; at < len(part); {
		if t.state != parser.GroundState {
			at += t.readCode(part[at:])
			continue
		}
		end := nextUnprintable(part, at)
		if end > at {
			t.writeText(part[at:end])
		}
		if end == len(part) {
			return
		}
		at = end + t.readColor(part[end:])
		if at == end {
			t.writeUnprintable(part[end : end+1])
			at++
		}
	}
}

// readColor is a shortcut for nearly all codes in logs. It returns the length of a whole colour at the start of a text, or zero.
func (t *terminal) readColor(text []byte) int {
	length := colorLength(text)
	if length == 0 {
		return 0
	}
	if parameters := text[len(introducer) : length-1]; t.keepsColors && len(parameters) <= maxParameterBytes {
		t.addColor(parameters)
	}
	t.isAfterCode = true
	return length
}

func (t *terminal) writeText(text []byte) {
	t.isAfterCode = false
	t.hasLeftRow = false
	t.print(text)
}

// writeUnprintable takes one byte. Those that do not draw, such as a tab, are text.
func (t *terminal) writeUnprintable(text []byte) {
	isAfterCode := t.isAfterCode
	t.isAfterCode = false
	switch b := text[0]; {
	case b == ansi.ESC:
		t.state = parser.EscapeState
		t.length = 0
	case b == ansi.CR || b == ansi.BS:
		t.move(b)
	case b == ansi.SI && isAfterCode: // On some terminals "tput sgr0" ends with this shift to the usual character set.
	default:
		t.writeText(text)
	}
}

func (t *terminal) move(control byte) {
	switch control {
	case ansi.CR:
		t.cursor = 0
	case ansi.BS:
		t.moveLeft(1)
	}
}

// readCode returns how many bytes belong to the present code.
func (t *terminal) readCode(part []byte) int {
	state := t.state
	for i, b := range part {
		// The table would take a part of a UTF-8 character for an 8-bit control.
		if b >= utf8.RuneSelf {
			if takesText(state) {
				continue
			}
			t.state = parser.GroundState
			return i
		}
		next, action := parser.Table.Transition(state, b)
		switch action {
		case parser.ParamAction, parser.PrefixAction, parser.CollectAction:
			t.addParameter(b)
		case parser.ClearAction:
			t.length = 0
		case parser.ExecuteAction:
			t.move(b)
		case parser.DispatchAction:
			if state == parser.CsiParamState || state == parser.CsiEntryState {
				t.perform(b)
			}
		}
		if next == parser.GroundState {
			t.state = next
			t.isAfterCode = true
			return i + 1
		}
		state = next
	}
	t.state = state
	return len(part)
}

// takesText is true inside a title, a link and the like.
func takesText(state parser.State) bool {
	switch state {
	case parser.OscStringState, parser.DcsStringState, parser.SosStringState, parser.PmStringState, parser.ApcStringState:
		return true
	}
	return false
}

func (t *terminal) addParameter(b byte) {
	if t.length < maxParameterBytes {
		t.parameters[t.length] = b
	}
	t.length++
}

// perform takes the last byte of a control sequence. A line knows nothing of the others, so it stays when they are drawn over it.
func (t *terminal) perform(command byte) {
	if t.length > maxParameterBytes {
		return
	}
	parameters := t.parameters[:t.length]
	switch command {
	case 'm':
		t.addColor(parameters)
	case 'C':
		t.moveRight(max(numberOf(parameters), 1))
	case 'D':
		t.moveLeft(max(numberOf(parameters), 1))
	case 'G':
		t.cursor = 0
		t.moveRight(numberOf(parameters) - 1)
	case 'A', 'B', 'E', 'F', 'H', 'f':
		t.hasLeftRow = true
	case 'K':
		t.eraseInLine(numberOf(parameters))
	}
}

// numberOf is zero for a code that has no number.
func numberOf(parameters []byte) int {
	if len(parameters) == 0 {
		return 0
	}
	n, _ := strconv.Atoi(string(parameters))
	return n
}

func (t *terminal) eraseInLine(mode int) {
	const toEnd, toStart, whole = 0, 1, 2
	erasesAll := mode == whole || (mode == toStart && t.cursor == t.size())
	switch {
	case t.hasLeftRow:
	case erasesAll:
		t.cursor = 0
		t.eraseToEnd()
	case mode == toEnd:
		t.eraseToEnd()
	}
}

// Seen returns any number of lines as they are seen, such as the end of a log in a termination message.
func Seen(text string) string { return string(new(terminal).rewrite([]byte(text))) }

// SeenLine returns one line as it is seen, with no newline. It leaves its argument as it is.
func SeenLine(line []byte) []byte {
	line = bytes.TrimSuffix(line, []byte("\n"))
	if nextUnprintable(line, 0) == len(line) {
		return line
	}
	var t terminal
	t.begin(make([]byte, len(line)))
	t.write(line)
	return t.text
}

// rewrite overwrites whole lines with what is seen of them. They keep their times and their newlines.
func (t *terminal) rewrite(lines []byte) []byte {
	lines = dropColors(lines)
	controls := controlsOf(lines)
	seen := lines[:0]
	for at := 0; at < len(lines); {
		start := at
		control := nextUnprintable(lines, at)
		if control < len(lines) && lines[control] == '\n' {
			control = controls.next(control)
			start += bytes.LastIndexByte(lines[at:control], '\n') + 1
		}
		if control == len(lines) {
			return append(seen, lines[at:]...)
		}
		if bytes.HasPrefix(lines[control:], []byte("\r\n")) {
			seen = append(seen, lines[at:control]...)
			seen = append(seen, '\n')
			at = control + len("\r\n")
			continue
		}
		end := indexFrom(lines, control, '\n')
		_, text, _ := CutTimestamp(lines[start:end])
		seen = append(seen, lines[at:end-len(text)]...)
		t.begin(seen[len(seen):])
		t.write(text)
		seen = seen[:len(seen)+len(t.text)]
		if end < len(lines) {
			seen = append(seen, '\n')
		}
		at = end + 1
	}
	return seen
}
