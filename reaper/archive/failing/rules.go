package failing

// The reaches of the rules.
const (
	// oneMessage joins the lines of one message.
	oneMessage = 2
	// oneReport joins what a compiler or a linter has found, and oneSuite the failures of one run of tests.
	oneReport = 60
	oneSuite  = 300
)

// exception is the name of a class of error, with or without its package.
const exception = `(?:[\w$]+(?:\.|::|\\))*(?:[A-Z][\w$]*)?(?:Error|Exception|Failure|Fault)`

// rules has each kind of line. The first that fits a line decides, so a narrow rule comes before a wide one.
var rules = []rule{
	{name: "an engine's own line", fits: func(s said) bool { return isEngines(s.trimmed()) }},
	{name: "a stack frame", fits: func(s said) bool { return isFrame(s.words) }},
	{name: "an entry below the level of errors", fits: atLevel(levelHarmless)},
	{name: "a fatal entry", weight: 80, cues: `fatal|panic|crit|alert|emerg|l":60`, fits: atLevel(levelFatal), reach: oneMessage},
	{name: "an entry that was retried", weight: 22, fits: both(atLevel(levelError), isRetried)},
	{name: "an entry of an error", weight: 58, cues: `error|"err|=err|eror|severe|exception|l":50`, fits: atLevel(levelError), reach: oneMessage},

	{name: "a command, a test that passed, or quoted code", fits: matching(
		`^(?:\++|\$) \S`, `^(?:\[\w+\] +)?(?:✓|✔|√|\[\+\]|ok |PASS|SKIP|XFAIL|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT|NAME)|\[ +(?:OK|RUN) +\])`,
		`^(?:> *)?\d+ +\|`, `^(?:raise|throw|except|catch|def|func|function|import|if|return|echo)[ (]`,
		`(?:\.\.\. ?(?:ok|skipped.*|ignored|expected failure)| (?:PASSED|SKIPPED|XFAIL)\b.*| passed \(.*\)\.?)$`,
	)},

	{name: "a closing summary", weight: 34, cues: "fail|error|exit|abort|err!|: ***|stopped|returned", reach: oneMessage, fits: matching(
		`^(?:g?make|mingw32-make)(?:\[\d+\])?: \*\*\* \[`, `^ninja: build stopped`, `^rake aborted`, `^FAIL(?:ED|URES)?[!:]?$`, `^FAIL\t`,
		`^(?:\[\w+\] +|\*\* )?(?:BUILD|TEST|Build) (?:FAILED|FAILURE|failed)`, `^FAILURE: Build`, `^FAILED \(`, `^test result: `,
		`^(?i:error):? (?:could not compile|aborting due|test failed, to|Command failed with exit|build failed|Recipe .* failed)`,
		`^npm (?:ERR!|error) (?:code|errno|path|command|Exit status|Failed at|Test failed|This is|A complete log|Lifecycle|\S+@\S+ \S+: )`,
		`^collect2(?:\.exe)?: `, `^\S*(?:clang|gcc)\S*: error: linker command`, `^[=\s]*\d+ (?:failed|failing|errors?|problems?)\b`,
		`^(?:\[\w+\] +)?(?:Tests?|Test Suites|Tests run|Found|Executed|Ran):? +\d+.*\b[1-9]\d* (?:fail|error)`,
		`^(?:\[\w+\] +)?Tests(?: run)?: \d+.*(?:Failures|Errors): [1-9]`, `^\d+ (?:examples|tests|runs|specs).*\b[1-9]\d* (?:failure|error)`,
		`^✖ \d+ problem`, `^exit status \d+$`, `^> Task \S+ FAILED`, `^\S+: recipe for target`,
		`^(?:\S+ )?(?:The command|Command|Process|Script|script|command|Job|ELIFECYCLE) .*(?:exit(?:ed with| code| status)|non-zero)`,
		`^(?:subprocess\.)?CalledProcessError`,
	)},

	{name: "a panic or a crash", weight: 92, cues: "panic|fatal|sanitizer|terminate called", reach: oneMessage, isHeading: true, fits: matching(
		`^panic: `, `^fatal error: `, `^thread '.*' (?:\(\d+\) )?panicked at `, `^Fatal Python error`, `^(?:PHP )?Fatal error: `,
		`^FATAL ERROR: `, `^==\d+== ?ERROR: \w+Sanitizer`, `^terminate called `,
	)},
	{name: "what pytest says of a failure", weight: 96, reach: oneSuite, needsTest: true, fits: func(s said) bool {
		return startsWith(s.text(), "E   ")
	}},
	{name: "a failed test", weight: 90, cues: "fail|error|not ok|[-] |✗ |✘ |✕ |● |____ ", reach: oneSuite, namesTest: true, fits: matching(
		`^--- FAIL: `, `^(?:FAIL|ERROR): \w+ \(`, `^(?:FAIL|ERROR) in \(`, `^not ok\b`, `^(?:=+ +)?\[-\] `, `^(?:✗|✘|✕) `, `^● .*(?:›|failed)`,
		`^_{3,} .* _{3,}$`, `^(?:Failure|Error):$`, `^\[ +FAILED +\] \D`, `^(?:• )?\[FAIL(?:ED)?\] `, `^# +Failed test`, `^Failed \S+ \[`,
		`^(?:Test|Assertion) Failed: `, `^── (?:\d+\. )?(?:Failure|Error)`, `^\S+:\d+: Failure$`, `^Test Case .* failed`, `^Failing tests:`,
		`\*\*\* FAILED \*\*\*`, `<<< (?:FAILURE|ERROR)!$`, `[^\s:] FAILED$`, `\*\*\*Failed`, ` \[FAIL\]$`,
	)},
	{name: "a numbered failure", weight: 88, reach: oneSuite, namesTest: true, fits: isNumbered},
	{name: "a failed file or case of tests", weight: 74, cues: "fail", reach: oneSuite, fits: matching(
		`^(?:\[\w+\] +)?FAIL(?:ED)?:? +\S`, ` failed on line \d`,
	)},

	{name: "a warning or a note", weight: 14, cues: "warn|note|deprecat", reach: oneMessage, fits: matching(
		`^(?:\S+ ){0,3}[\[(]?(?:WARN(?:ING)?|[Ww]arn(?:ing)?|[Nn]ote|DEPRECATION|Deprecated|\w+Warning)\b`,
	)},
	{name: "a line below the level of errors", cues: "info|debug|trace|notice", fits: matching(
		`^(?:\S+ ){0,4}[\[(]?(?:INFO|DEBUG|TRACE|NOTICE)\b`, `^\[?(?:info|debug|trace|notice)[\]: ]`,
	)},

	{name: "a compiler's or a linter's error", weight: 88, cues: "error|undefined ref|undefined sym|❌ ", reach: oneReport, fits: matching(
		`^(?:\[\w+\] +)?\S+[:(]\d+(?:[:,]\d+)*\)?:? +(?:- )?(?:fatal |syntax )?(?i:error)\b`, `^\d+:\d+\s+error\s`, `^error(?:\[\w+\]| \w+\d+): `,
		`^\[(?:ERROR|error)\] +\S+\.\w+:\[?\d+`, `^CMake Error`, `^ERROR in \S`, `^\S*❌ `, `^! \w+ Error`, `^psql:\S+ (?:ERROR|FATAL):`,
		`undefined reference to`, `^Undefined symbols`,
	)},
	{name: "an error that was retried or ignored", weight: 22, cues: "error|fail|exception|fatal|refused|timeout|timed out", fits: isRetried},
	{name: "the cause of an exception", weight: 80, cues: "caused by|---> ", isHeading: true, fits: matching(`^Caused by:`, `^---> \S+Exception`)},
	{name: "the end of a traceback", weight: 78, fits: endsTraceback},
	{name: "an exception that nothing caught", weight: 76, cues: "exception|error|** (", fits: matching(
		`^Exception in thread `, `^(?:Uncaught|Unhandled) `, `^\*\* \(`, `^\S+:\d+:in .*\([\w:]+\)$`, `^Error in .* :`,
	)},
	{name: "an exception with its trace", weight: 72, cues: "exception|error|failure", fits: both(matching(`^`+exception+`\b`), hasTrace)},
	{name: "what a build tool says went wrong", weight: 70, cues: "went wrong|problem 1", isHeading: true, fits: matching(`^\* What went wrong:`)},
	{name: "a fatal error", weight: 70, cues: "fatal|critical|*** ", reach: oneMessage, fits: matching(
		`^(?:\S+ ){0,4}[\[(]?(?:FATAL|CRITICAL)\b`, `^(?:\S+: )?[Ff]atal(?: error)?:`, `^\S+: \*\*\* `,
	)},
	{name: "a signal", weight: 68, cues: "segmentation|core dumped|killed|out of memory|bus error", fits: matching(
		`Segmentation fault|\(core dumped\)|Bus error|^Killed$| \d+ Killed |(?i:out of memory)`,
	)},
	{name: "an assertion", weight: 66, cues: "assert|expect", reach: oneMessage, needsTest: true, fits: matching(
		`^(?:\S+ )?Assertion\w*(?: .*)?(?::| failed)`, `^Failed asserting`, `^Expected\b`, `^expect\(`, `: Assertion .* failed`,
	)},
	{name: "a place in a file", weight: 62, reach: oneReport, fits: hasPlace},
	{name: "an exception", weight: 60, cues: "exception|error", reach: oneMessage, fits: matching(`^(?:\[\w+\] +)?` + exception + `(?: \[\w+\])?:`)},
	{name: "what the shell or the system refused", weight: 58, reach: oneMessage,
		cues: "not found|no such|denied|unbound|syntax error|no space|read-only|not set", fits: matching(
			`^\S+: .*(?:not found|No such file or directory|Permission denied|unbound variable|[Ss]yntax error|No space left|Read-only file)`,
			`^\S+: .*parameter (?:null or )?not set`,
		)},
	{name: "a line at the level of errors", weight: 56, cues: "error|err!|severe", reach: oneMessage, fits: matching(
		`^(?:\S+ ){0,4}[\[(]?(?:ERROR|SEVERE|ERR!)(?:[\s\]):]|$)`, `^(?:\S+: |npm )?\[?[Ee]rror[\]:! ]`,
	)},

	{name: "a count of no failures", cues: "error|fail", fits: matching(
		`(?i)\b(?:0|no|without) (?:errors?|failures?|failed)\b`, `(?i)(?:errors?|failures?|failed)"?[:=] ?(?:0|null|nil|<nil>|none|false|\[\])`,
	)},
	{name: "a complaint", weight: 44, reach: oneMessage,
		cues: "error|fail|cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused|invalid|illegal|timed out|unexpected|" +
			"unknown|unrecognized|missing|does not|doesn't|not allowed|exceeded|forbidden|unauthorized|abort|conflict|mismatch|undefined|" +
			"not supported|unsupported|too many|not available|unavailable|violat|is required|must be|is not |are not |was not |were not ",
		fits: matching(`(?i)(?:^|[\s:(\[])(?:errors?|errored|failed|failures?|cannot|can't|could not|couldn't|unable to|not found|no such|denied|` +
			`refused|invalid|illegal|timed out|unexpected|unknown|unrecognized|missing|does not|doesn't|not allowed|exceeded|forbidden|` +
			`unauthorized|abort(?:ed|ing)|conflict|mismatch|undefined|not supported|unsupported|too many|not available|unavailable|violat\w+|` +
			`is required|must be|(?:is|are|was|were) not)(?:$|[\s:,!)\]]|\.(?:\s|$))`)},
	{name: "a difference", weight: 36, reach: oneReport, fits: func(s said) bool { return startsWith(s.words, "@@ -") }},
	{name: "advice", weight: 30, cues: "please|to fix|usage:", reach: oneMessage, fits: matching(`\b[Pp]lease |\bto fix\b|^[Uu]sage: `)},
}
