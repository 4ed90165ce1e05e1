package failing

import (
	"bytes"
	"slices"
)

// varies stands in a shape for whatever differs between two runs.
const varies = '0'

const microseconds = "µs"

var (
	// codeWords come before a number that tells one failure from another, such as "exited with 3" or "HTTP/1.1 503".
	codeWords = []string{
		"exited with", "exit", "code", "status", "statuscode", "errno", "error", "signal", "sqlstate", "http", "http/0", "ora", "returned",
	}
	// calendarWords are the parts of a date that have no digit.
	calendarWords = []string{
		"mon", "tue", "wed", "thu", "fri", "sat", "sun", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
	}
	// units may follow a number after a space. A duration or a size changes its unit as it grows.
	units = []string{
		"ns", "us", "ms", "s", "sec", "secs", "second", "seconds", "min", "minute", "minutes", "am", "pm",
		"b", "kb", "mb", "gb", "kib", "mib", "gib",
	}
	tempFolders = []string{"/tmp/", "/var/folders/", `\Temp\`}
	// joiners lie between the parts of a time or an address, and beforeCodes between a code and the word that announces it.
	joiners     = setOf(".,:-+_/ ")
	beforeCodes = setOf(` :=-(["`)
)

// byteSet spares the set that bytes.TrimRight would make for each word.
type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for _, b := range []byte(members) {
		set[b] = true
	}
	return &set
}

func (set *byteSet) trimRight(text []byte) []byte {
	for len(text) > 0 && set[text[len(text)-1]] {
		text = text[:len(text)-1]
	}
	return text
}

// AppendShape appends a line, as it is seen, without its times, numbers, addresses and generated names.
// It keeps the numbers that name a failure: an exit code, a status, an error's code, and those in a test's name.
func AppendShape(to, line []byte) []byte {
	s := shaper{shape: to, start: len(to)}
	for rest := bytes.TrimSpace(line); len(rest) > 0; {
		rest = rest[s.take(rest):]
	}
	return s.shape
}

// shaper has a shape so far, which starts at an offset.
type shaper struct {
	shape []byte
	start int
}

func (s *shaper) own() []byte { return s.shape[s.start:] }

// take returns how many bytes of a text it has dealt with.
func (s *shaper) take(text []byte) int {
	switch b := text[0]; {
	case isLetter(b) || isDigit(b):
		return s.takeWord(text)
	case b == ' ' || b == '\t':
		if !bytes.HasSuffix(s.own(), []byte(" ")) {
			s.shape = append(s.shape, ' ')
		}
	case b == microseconds[0] && startsWith(text, microseconds) && bytes.HasSuffix(s.own(), []byte("0")):
		return len(microseconds)
	case (b == '/' || b == '\\') && startsWith(text, tempFolders...):
		return s.takeTempPath(text)
	default:
		s.shape = append(s.shape, b)
	}
	return 1
}

// takeTempPath keeps only the name of a file that lies in a folder of its own, and has an extension.
func (s *shaper) takeTempPath(text []byte) int {
	end := bytes.IndexAny(text, " \t:'\"`,)]")
	if end < 0 {
		end = len(text)
	}
	s.shape = append(s.shape, "/tmp"...)
	name := bytes.LastIndexAny(text[:end], `/\`)
	if name > len("/tmp/") && bytes.IndexByte(text[name:end], '.') > 0 && !startsWith(text[name+1:], "tmp") {
		return name
	}
	return end
}

func (s *shaper) takeWord(text []byte) int {
	end, digits := 0, 0
	for ; end < len(text) && (isLetter(text[end]) || isDigit(text[end])); end++ {
		if isDigit(text[end]) {
			digits++
		}
	}
	word, rest := text[:end], text[end:]
	switch {
	case s.isGenerated(word, rest), digits == 0 && s.isVaryingWord(word, rest):
		s.addVarying()
	case digits == 0, s.isCode(word, rest), s.isInTestName(word):
		s.shape = append(s.shape, word...)
	default:
		s.addStem(word)
		s.addVarying()
	}
	return end
}

// addStem keeps the letters of a name with a number, such as "worker12". It takes any other mix for an ID.
func (s *shaper) addStem(word []byte) {
	first := slices.IndexFunc(word, isDigit)
	stem := word[:first]
	if _, more := cutDigits(word[first:]); len(more) == 0 && !isHex(stem) {
		s.shape = append(s.shape, stem...)
	}
}

// addVarying joins the parts of a time, an address, a UUID or a generated name, so that their count does not matter.
func (s *shaper) addVarying() {
	own := s.own()
	before := joiners.trimRight(own)
	last := len(before) - 1
	followsVarying := last >= 0 && before[last] == varies && (last == 0 || !isDigit(before[last-1]))
	if followsVarying && len(own)-len(before) <= 2 {
		s.shape = s.shape[:s.start+len(before)]
		return
	}
	s.shape = append(s.shape, varies)
}

// isGenerated is true of a part that Kubernetes adds to a name. Those have no vowels.
func (s *shaper) isGenerated(word, rest []byte) bool {
	const suffixBytes, leastHashBytes, mostHashBytes = 5, 8, 10
	if !bytes.HasSuffix(s.own(), []byte("-")) {
		return false
	}
	isHash := len(word) >= leastHashBytes && len(word) <= mostHashBytes && startsWith(rest, "-")
	return (len(word) == suffixBytes || isHash) && len(bytes.Trim(word, "bcdfghjklmnpqrstvwxz2456789")) == 0
}

// isVaryingWord takes one with no digit.
func (s *shaper) isVaryingWord(word, rest []byte) bool {
	own := s.own()
	switch {
	case isHex(word) && startsWith(rest, ":", "]") && bytes.HasSuffix(bytes.TrimSuffix(own, []byte(":")), []byte("0:")):
		return true // A part of an IPv6 address.
	case len(word) >= 4 && isHex(word):
		return len(word) >= 7 || bytes.HasSuffix(own, []byte("0-")) || bytes.HasSuffix(own, []byte("0:"))
	case len(word) == 3 && isUpper(word[0]) && len(rest) > 0 && !isLetter(rest[0]) && isOneOf(word, calendarWords):
		return true
	}
	return bytes.HasSuffix(own, []byte("0 ")) && isOneOf(word, units)
}

func isHex(word []byte) bool {
	for _, b := range word {
		if !isDigit(b) && (b|foldByte)-'a' >= 6 {
			return false
		}
	}
	return true
}

// isCode is true of a word such as "E0308" or "TS2345", and of a short number after a word that announces a code.
func (s *shaper) isCode(word, rest []byte) bool {
	const mostLetters, mostDigits, leastDigits = 3, 5, 3
	// These go on as a time or an address does, or are the date with which klog starts a line.
	if len(rest) > 3 && (isDigit(rest[1]) && bytes.ContainsAny(rest[:1], ".:-/") || rest[0] == ' ' && isDigit(rest[1]) && rest[3] == ':') {
		return false
	}
	letters := 0
	for letters < len(word) && isUpper(word[letters]) {
		letters++
	}
	if digits, more := cutDigits(word[letters:]); letters > 0 && len(more) == 0 {
		return letters <= mostLetters && len(digits) >= leastDigits && len(digits) < mostDigits
	}
	return len(word) <= mostDigits && (s.announcesCode() || isStatus(word, rest))
}

func (s *shaper) announcesCode() bool {
	before := beforeCodes.trimRight(s.own())
	for _, words := range codeWords {
		at := len(before) - len(words)
		if at >= 0 && hasPrefixFold(before[at:], words) && (at == 0 || !isLetter(before[at-1])) {
			return true
		}
	}
	return false
}

// isStatus is true of the number in "503 Service Unavailable".
func isStatus(word, rest []byte) bool {
	return len(word) == 3 && (word[0] == '4' || word[0] == '5') && len(rest) > 3 && rest[0] == ' ' && isUpper(rest[1]) &&
		isLetter(rest[2]) && !isUpper(rest[2]) && !isUpper(rest[3])
}

// isInTestName is true of "TestV2", and of "v2" in "test_api_v2".
func (s *shaper) isInTestName(word []byte) bool {
	if startsWith(word, "Test") {
		return true
	}
	own := s.own()
	if len(word) > 4 || !bytes.HasSuffix(own, []byte("_")) {
		return false
	}
	return startsWith(own[bytes.LastIndexAny(own, " :./")+1:], "test_", "Test")
}
