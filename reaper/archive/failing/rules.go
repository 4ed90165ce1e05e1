package failing

// The reaches of the rules.
const (
	// oneMessage joins the lines of one message, oneReport what a compiler or a linter has found, and oneSuite the failures of a run of tests.
	oneMessage = 2
	oneReport  = 100
	oneSuite   = 5000
)

const (
	// exception is the name of a class of error, with or without its package.
	exception = `(?:[\w$]+(?:\.|::|\\))*(?:[A-Z][\w$]*)?(?:Error|Exception|Failure|Fault)`
	// tag is the level that Maven, sbt and the like put before the lines of the tools that they run.
	tag = `(?:\[\w+\] +)?`
	// fails are the cues for each form of that word.
	fails = "fail|failed|failing|failure"
	// complaints are words that people choose for an error.
	complaints = "error|errors|errored|fail|failed|failure|failures|cannot|can't|could not|couldn't|unable to|not found|no such|denied|refused|" +
		"invalid|illegal|timed out|unexpected|unknown|unrecognized|missing|does not|doesn't|did not|not allowed|not permitted|exceeded|" +
		"forbidden|unauthorized|aborted|aborting|conflict|mismatch|undefined|unresolved|not supported|unsupported|too many|too long|" +
		"not available|unavailable|unreachable|violates|violation|is required|must be|is not|are not|was not|were not|already exists|" +
		"already in use|rejected|corrupt|corrupted|malformed|expired|incompatible|insufficient|broken|reset by peer|deadlock|out of date|" +
		"out of range|is empty|vulnerabilities"
	// refusals are those of a shell and of the system.
	refusals = "unbound variable|not set|no space left|read-only|is a directory|not a directory|bad substitution|not empty"
)

// rules has each kind of line. The first that fits a line decides, so a narrow rule comes before a wide one.
var rules = []rule{
	{name: "an engine's own line", fits: func(s said) bool { return isEngines(s.trimmed()) }},
	{name: "a stack frame", fits: func(s said) bool { return isFrame(s.words) }},

	// A line in JSON or logfmt that has a level goes by that.
	{name: "a harmless entry", fits: entryAt(levelHarmless, levelWarning)},
	{name: "a fatal entry", weight: 80, cues: `fatal|panic|crit|critical|alert|emerg|l":60`, reach: oneMessage, fits: entryAt(levelFatal)},
	{name: "an entry that was retried", weight: 33, fits: both(entryAt(levelError), isRetried)},
	{name: "an entry of an error", weight: 58, cues: `error|"err|=err|"eror|=eror|severe|l":50`, reach: oneMessage, fits: entryAt(levelError)},

	{name: "a command, or quoted code", fits: matching(
		`^(?:\++|\$) \S`, `^(?:> *)?\d+ +\|`, `^(?:raise|throw|except|catch|def|func|function|import|if|return|echo)[ (]`,
	)},
	{name: "the start of a test, or one that has passed", fits: matching(
		`^`+tag+`(?:✓|✔|√|\[\+\]|ok\s|PASS|SKIP|XFAIL|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT|NAME)|\[ +(?:OK|RUN) +\])`, `^not ok .*# TODO`,
	)},
	{name: "a test that has passed, by its end", cues: ". ok|..ok|skipped|ignored|passed|xfail|expected fail", fits: matching(
		`(?:\.\.\. ?(?:ok|skipped.*|ignored|Passed|Skipped|expected failure)| (?:PASSED|SKIPPED|XFAIL)\b.*| passed \(.*\)\.?)$`,
	)},

	// Summaries come after the error, and would fit the rules below.
	{name: "a caller's word that a command has failed", weight: 45, reach: oneReport, pointsTo: concluded,
		cues: ": ***|stopped|exit|exited|returned|elifecycle|recipe|halted", fits: matching(
			`^\S*make(?:\[\d+\])?: \*\*\* \[`, `^ninja: build stopped`, `^exit status \d+$`, `^\S+: recipe for target`, `^Execution halted`,
			`^(?:npm (?:ERR!|error) code )?ELIFECYCLE`, `^(?i:error):? (?:Command failed with exit code \d+\.?$|Recipe .* failed)`,
			`^(?:\S+ )?(?:The command|[Cc]ommand|Process|[Ss]cript|Job) (?:.* )?(?:exited with|completed with exit|returned a non-zero)`,
			`^(?:ERROR: )?(?:Job failed: exit code|command terminated with exit code)`,
		)},
	{name: "a closing summary", weight: 38, cues: fails + "|error|err!|problem|giving up", reach: oneMessage, fits: matching(
		`^FAIL(?:ED|URES)?[!:]?$`, `^FAIL\t`, `^FAILED (?:TEST|\()`, `^(?:> Task )?:\S+ FAILED`, `^FAILURE: Build`, `^test result: `,
		`^`+tag+`(?:\*\* )?(?:BUILD|TEST|Build) (?:FAILED|FAILURE|failed)`, `^\[(?:ERROR|error)\] *(?:$|COMPILATION|Failures:|Errors:|Total time)`,
		`^\[ERROR\] (?:-> |To see|Re-run|For more|Please|After corr|\[Help)`,
		`^(?:\S+ +){0,5}(?i:(?:build|tests?|job|compilation) (?:suite |run )?failed|giving up(?: after \d+ \w+)?)[.!]?$`,
		`^(?i:error):? (?:could not compile|aborting due|test failed, to|build failed|.*one or more)`,
		`^npm (?:ERR!|error) *(?:$|\S+\.log$|code|errno|syscall|path|command|Exit status|Failed at|Test failed|This is|A complete log|Lifecycle)`,
		`^npm (?:ERR!|error) (?:workspace|location|argv|node |npm |Linux|Darwin|\S+@\S+ \S+: )`,
		`^collect2(?:\.exe)?: `, `^\S*(?:clang|gcc)\S*: error: linker command`, `^[=✖\s]*[1-9]\d* (?:failed|failing|errors?|problems?)\b`,
		`^`+tag+`(?:Tests?|Test Suites|Tests run|Found|Executed|Ran):? +(?:\d.*\b)?[1-9]\d* (?:fail|error)`,
		`^`+tag+`Tests(?: run)?: \d+.*(?:Failures|Errors): [1-9][^<]*$`, `^\d+ (?:examples|tests|runs|specs).*\b[1-9]\d* (?:failure|error)`,
		`^(?:subprocess\.)?CalledProcessError`, `^.*There (?:were failing tests|are test failures)`,
	)},

	// The log of a build or of tests goes on after these, so they count from afar.
	{name: "a crash", weight: 96, cues: "panic|fatal|sanitizer|terminate called", reach: oneMessage, fits: matching(
		`^panic: `, `^fatal error: `, `^.*Fatal Python error`, `^FATAL ERROR: `, `^==\d+== ?ERROR: \w+Sanitizer`, `^terminate called `,
	)},
	{name: "a panic of Rust", weight: 96, cues: "panicked", reach: oneReport, pointsTo: announced, fits: matching(`^thread '.* panicked at `)},
	{name: "what pytest says of a failure", weight: 96, reach: oneSuite, needsTest: true, fits: startingWith("E   ")},
	{name: "pytest's heading", weight: 60, cues: "____ ", reach: oneSuite, namesTest: true, fits: matching(`^_{3,} .* _{3,}$`)},
	{name: "a failed test", weight: 92, cues: fails + "|error|not ok|[-] |✗ |✘ |✕ |● ", reach: oneSuite, namesTest: true, pointsTo: announced,
		fits: matching(
			`^--- FAIL: `, `^(?:FAIL|ERROR): \w+ \(`, `^(?:FAIL|ERROR) in \(`, `^not ok\b`, `^(?:=+ +)?\[-\] `, `^(?:✗|✘|✕) `, `^● .*(?:›|failed)`,
			`^(?:Failure|Error):$`, `^\[ +FAILED +\] \D`, `^(?:• )?\[FAIL(?:ED)?\] `, `^# +Failed test`, `^Failed \S+ \[`, `^FAIL +\S+ > `,
			`^(?:Test|Assertion) Failed: `, `^(?:──|--|###) (?:\d+\. )?(?:Failure|Error)`, `^\S+:\d+: Failure$`, `^Test Case .* failed`,
			`^(?:Failure|Error) (?:→|->) `, `^.*(?:\*\*\* FAILED \*\*\*|\*\*\*Failed|<<< (?:FAILURE|ERROR)!$|[^\s:] FAILED$| \[FAIL\]$)`,
		)},
	{name: "a numbered failure", weight: 90, reach: oneSuite, namesTest: true, pointsTo: announced, fits: both(isNumbered, isAmongFailures)},
	{name: "a failed file of tests, or step", weight: 76, cues: fails + "|❌ |✖ ", reach: oneSuite, fits: matching(
		`^`+tag+`FAIL(?:ED)?:? +\S`, `^\S+ failed on line \d`, `^❌ +[^\s:]+(?:\s|$)`, `^✖ \D`,
	)},

	{name: "a warning", weight: 33, cues: "warn|warning|note|deprecat", reach: oneMessage, fits: either(labelledAs(levelWarning), matching(
		`^(?:\S+\s+){0,3}(?:[Ww]arn(?:ing)?|[Nn]ote|DEPRECATION|Deprecated|\w+Warning)\b`,
	))},
	{name: "a line with a harmless level", fits: labelledAs(levelHarmless)},

	{name: "a compiler's or a linter's error", weight: 88, cues: "error|undefined ref|undefined sym|❌ |^-- sc|-^ sc|e: file:", reach: oneReport,
		fits: matching(
			`^`+tag+`\S+[:(]\d+(?:[:,-]\d+)*\)?:? +(?:- )?(?:fatal |syntax )?(?i:error)\b`, `^\d+:\d+\s+error\s`, `^error(?:\[\w+\]| \w+\d+): `,
			`^(?:\[(?:ERROR|error)\]|ERROR:) +\S+\.\w+[:\[]\[?\d+`, `^\S+ ?: (?:fatal )?error [A-Z]+\d+`, `^CMake Error`, `^ERROR in \S`,
			`^\S*❌ +\S+:`, `^! \w+ Error`, `^psql:\S+ (?:ERROR|FATAL):`, `^.*undefined reference to`, `^Undefined symbols`, `^\^-*\^? SC\d+`,
			`^e: file:`, `^(?:PHP )?(?:Fatal|Parse) error: `,
		)},

	{name: "an error that was retried or ignored", weight: 33, cues: fails + "|error|exception|fatal|refused|timed out", fits: isRetried},

	// These end a program, unless it catches them.
	{name: "the cause of an exception", weight: 80, cues: "caused by|---> |[cause]", isFinal: true, pointsTo: announced, fits: matching(
		`^Caused by:`, `^---> \S+Exception`, `^\[cause\]: `,
	)},
	{name: "the end of a traceback", weight: 78, isFinal: true, fits: endsTraceback},
	{name: "an exception that nothing caught", weight: 76, cues: "exception|error|** (", isFinal: true, fits: matching(
		`^Exception in thread `, `^(?:Uncaught|Unhandled) `, `^\*\* \(`, `^\S+:\d+:in .*\([\w:]+\)$`, `^Error in .* :`,
	)},
	{name: "an exception with its trace", weight: 72, cues: "exception|error|failure", isFinal: true, fits: both(
		matching(`^`+exception+`\b`), hasTrace,
	)},
	{name: "what a build tool says went wrong", weight: 70, cues: "went wrong|aborted!|failed to solve", pointsTo: announced, fits: matching(
		`^\* What went wrong:`, `^\w+ aborted!$`, `^.*failed to solve: `,
	)},
	{name: "a fatal error", weight: 70, cues: "fatal|fata|crit|critical|emerg| ftl |[ftl]|: ***", reach: oneMessage, isFinal: true, fits: either(
		labelledAs(levelFatal), matching(`^(?:\S+: )?[Ff]atal(?: error)?:`, `^\S+: \*\*\* `),
	)},
	{name: "a signal", weight: 68, cues: "segmentation|core dumped|killed|out of memory|bus error", isFinal: true, fits: matching(
		`^(?:.*: |.*\d +)?(?:Segmentation fault|Bus error|Killed(?:$|  ))`, `^.*(?:\(core dumped\)|(?i:out of memory))`,
	)},
	{name: "an assertion", weight: 66, cues: "assert|expect", reach: oneMessage, needsTest: true, isFinal: true, fits: matching(
		`^(?:\S+ )?Assertion\w*(?: .*)?(?::| failed)`, `^Failed asserting`, `^Expected(?::| \w+ \w)`, `^expect\(`, `^.*: Assertion .* failed`,
	)},

	{name: "a place in a file", weight: 62, reach: oneReport, fits: hasPlace},
	{name: "an exception", weight: 58, cues: "exception|error|ora-0|ora-1|ora-2", reach: oneMessage, fits: matching(
		`^`+tag+exception+`(?: \[\w+\])?:`, `^ORA-\d+:`,
	)},
	{name: "a line with the level of an error", weight: 56, cues: "error|erro|err!|[err]| err |severe", reach: oneMessage, fits: either(
		labelledAs(levelError), matching(`^(?:\S+: |npm |│ |##|::)?\[?[Ee]rror[\]:! ]`),
	)},
	{name: "klog's error", weight: 56, reach: oneMessage, fits: isKlogsError},

	{name: "a count of no failures", cues: fails + "|error|vulnerabilities", fits: matching(
		`(?i)\b(?:0|no|without) (?:errors?|failures?|failed|vulnerabilities)\b`,
		`(?i)(?:errors?|failures?|failed)"? ?[:=] ?(?:0|null|nil|<nil>|none|false|\[\])`,
	)},
	{name: "a pointer to more", cues: "for more|for details", fits: startingWith("For more ", "For details")},
	{name: "a program's complaint, after its name", weight: 54, cues: complaints + "|curl: (|" + refusals,
		reach: oneMessage, fits: both(
			matching(`^(?:[a-z./][^\s:]*|E): `), either(withWordOf(complaints+"|"+refusals), startingWith("curl: (")),
		)},
	{name: "a complaint", weight: 44, cues: complaints, reach: oneMessage, fits: withWordOf(complaints)},
	{name: "a finding at a line", weight: 46, cues: "at line|on line|in line|, line ", reach: oneMessage, fits: matching(` lines? \d`)},
	{name: "the death of a Perl program", weight: 46, fits: isPerlsDeath},
	{name: "a difference", weight: 46, cues: "@@ -|diff in |would reformat", reach: oneReport, fits: startingWith("@@ -", "Diff in ", "would ")},
	{name: "advice", weight: 40, cues: "please|to fix|usage:", reach: oneMessage, fits: matching(`\b[Pp]lease |\bto fix\b|^[Uu]sage: `)},
}
