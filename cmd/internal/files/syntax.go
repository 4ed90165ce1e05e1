package files

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// searchBytes is the longest text that is parsed again to find an error's line.
const searchBytes = 512 << 10

var libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// parseYAML parses one document, after a prelude that is a document too: the
// library keeps anchors from one to the next.
func parseYAML(prelude string, text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader(prelude), bytes.NewReader(text)))
	var skipped, doc yaml.Node
	if err := decoder.Decode(&skipped); err != nil {
		return nil, err
	}
	if err := decoder.Decode(&doc); err != nil {
		return nil, err
	}
	// Text after the value is noticed only on the way to another document.
	switch err := decoder.Decode(&skipped); {
	case err == nil:
		return nil, errors.New(`"---" follows an unusual line separator; use a line feed`)
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return doc.Content[0], nil
}

// syntaxError is an error of the YAML library, at its true line.
type syntaxError struct {
	at      Position
	problem string
}

func (e *syntaxError) Error() string { return e.Unwrap().Error() }

// Unwrap gives the fault in the words that users see.
func (e *syntaxError) Unwrap() error {
	problem := e.problem
	switch {
	case strings.Contains(problem, "exceeded max depth"):
		return e.at.wrap(errDepth)
	case strings.Contains(problem, "UTF-8") || strings.Contains(problem, "invalid Unicode character") && !strings.Contains(problem, "escape"):
		return e.at.errorf(notUTF8)
	case problem == unclosedQuote:
		problem = "a quote is never closed"
	case strings.Contains(problem, "mapping values are not allowed"):
		problem += `; check the indentation, quote a value that holds ": ", and replace any no-break space`
	case strings.Contains(problem, "cannot start any token"):
		problem += "; indent with spaces, and quote a value that starts with @, % or `"
	}
	return e.at.errorf("invalid YAML: %s", excerpt(problem))
}

const unclosedQuote = "found unexpected end of stream"

// endsEarly reports whether more text could cure the error. In brackets it
// could not: no line there may start with a dash and a space.
func endsEarly(err error) bool {
	syntax, ok := errors.AsType[*syntaxError](err)
	return ok && syntax.problem == unclosedQuote
}

// locate finds the first line by which the text fails as the whole does. The
// library names the start of the enclosing block, or no line at all.
func locate(err error, prelude string, text []byte, start Position) error {
	message := err.Error()
	if named := libraryPrefix.FindStringSubmatch(message); len(text) > searchBytes && named != nil && named[1] != "" {
		line, _ := strconv.Atoi(named[1])
		start.Line += max(0, line-preludeLines-1)
	} else {
		ends := lineEnds(text)
		start.Line += sort.Search(len(ends)-1, func(i int) bool {
			_, err := parseYAML(prelude, text[:ends[i]])
			return err != nil && err.Error() == message
		})
	}
	return &syntaxError{start, libraryPrefix.ReplaceAllString(message, "")}
}

func lineEnds(text []byte) (ends []int) {
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return ends
}

// extraBreaks lists the lines, by the library's count from 0, that begin after
// a Unicode separator. YAML 1.1 counts those, but editors and grep do not.
type extraBreaks []int

func extraBreaksIn(text []byte) (breaks extraBreaks) {
	line := 0
	for _, r := range string(text) {
		switch r {
		case '\n':
			line++
		case '\u0085', '\u2028', '\u2029':
			line++
			breaks = append(breaks, line)
		}
	}
	return breaks
}

func (b extraBreaks) trueLine(line int) int {
	before, _ := slices.BinarySearch(b, line+1)
	return line - before
}
