package failing

import "bytes"

// endsTraceback is true of the line that Python prints below its frames.
func endsTraceback(s said) bool {
	if len(s.words) == 0 || !isLetter(s.words[0]) {
		return false
	}
	indent := s.indent()
	above := s.line
	for range linesAbove {
		above = above.above()
		if above.indent() <= indent {
			return false
		}
		if startsWith(above.trimmed(), `File "`) {
			return true
		}
	}
	return false
}

// isFrame is true of a stack frame of Java, .NET, JavaScript, Python, Ruby, PHP, Go or Lua.
func isFrame(words []byte) bool {
	words = bytes.TrimLeft(withoutTag(words), "| \t")
	return startsWith(words, "at ", `File "`, "from /", "#0 ", "Stack trace:", "Require stack:", "... ") ||
		contains(words, " +0x", ": in function '", ": in main chunk")
}

// hasTrace is true of a line with stack frames soon below it.
func hasTrace(s said) bool {
	below := s.textBelow()
	return isFrame(below.words()) || isFrame(below.textBelow().words())
}

// endOfTrace returns the last of the frames below a line, or that line. It looks at less than a tail.
func endOfTrace(l line) line {
	lastNumber := l.number + tailLines
	lastStart := l.start + tailBytes/2
	for below := l.below(); below.number < lastNumber && below.start < lastStart && isFrame(below.words()); below = below.below() {
		l = below
	}
	return l
}

// isAmongFailures tells a failed test from any other item of a list, and from a test that is pending.
func isAmongFailures(s said) bool {
	// The failures that are marked in a tree of all tests come again below it, with their reasons.
	const treeIndent = 4
	if s.indent() >= treeIndent || startsWith(s.below().words(), "# ") {
		return false
	}
	for l := range s.within(span{above: 2, below: 5}) {
		if speaksOfFailure(said{words: l.words()}) {
			return true
		}
	}
	return false
}

// isAnnouncement is true of a line that leaves what there is to say to the next.
func isAnnouncement(words []byte) bool {
	_, rest := cutDigits(words)
	return bytes.HasSuffix(words, []byte(":")) || bytes.HasSuffix(words, []byte("aborted!")) || string(rest) == ")"
}

// announced returns the line below an announcement, and any other line itself.
func announced(l line) line {
	below := l.textBelow()
	if len(below.words()) > 0 && isAnnouncement(l.words()) {
		return below
	}
	return l
}

// narrowed returns the first failed subtest right below a test of Go, and otherwise what a line announces.
func narrowed(l line) line {
	const mostLevels = 3
	for range mostLevels {
		below := l.below()
		if !startsWith(below.words(), "--- FAIL: ") || below.indent() <= l.indent() {
			break
		}
		l = below
	}
	return announced(l)
}

// isDirectCause is true of the end of a traceback that Python names as the cause of the next.
func isDirectCause(l line) bool {
	return startsWith(l.textBelow().words(), "The above exception was the direct cause")
}

// concluded returns the last line of a command, given the line in which its caller says that it failed.
func concluded(l line) line {
	above := l.above()
	for range 2 {
		if len(above.words()) == 0 {
			above = above.above()
		}
	}
	if len(above.words()) == 0 || isFrame(above.words()) || startsWith(above.words(), "make[", "make: ", "> ", "$ ", "+ ") {
		return l
	}
	return above
}

// isRetried is true of a line that says, or whose next line says, that the program tries again or does without.
func isRetried(s said) bool {
	whole := said{words: s.trimmed()}
	after := said{words: endOfTrace(s.line).below().trimmed()}
	isIntroduced := hasTrace(s) && goesOn(said{words: s.above().trimmed()})
	return (goesOn(whole) || triesAgain(after) || isIntroduced) && !givesUp(whole)
}

const retries = "retrying|will retry|trying again|retry in"

var (
	triesAgain      = withWordOf(retries)
	goesOn          = withWordOf(retries + "|ignoring|ignored|continuing|falling back|non-fatal|skipping")
	givesUp         = withWordOf("giving up|gave up|not retrying")
	speaksOfFailure = matching(`(?i)fail|error|exception|assert|expected`)
)
