package failing

// The reaches of the rules.
const (
	// oneMessage joins the lines of one message, oneReport what a compiler or a linter has found, and oneSuite a run's failed tests.
	oneMessage = 4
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
	complaints = "error|errors|errored|fail|failed|failure|failures|cannot|can't|could not|couldn't|unable to|not found|no such|" +
		"invalid|illegal|timed out|unexpected|unknown|unrecognized|missing|does not|doesn't|did not|not allowed|not permitted|exceeded|" +
		"forbidden|unauthorized|aborted|aborting|conflict|mismatch|undefined|unresolved|not supported|unsupported|too many|too long|" +
		"not available|unavailable|unreachable|violates|violation|is required|must be|is not|are not|was not|were not|already exists|" +
		"already in use|rejected|corrupt|corrupted|malformed|expired|incompatible|insufficient|broken|reset by peer|deadlock|out of date|" +
		"out of range|is empty|vulnerabilities|not set|not defined|not installed|not valid|no matching|won't|isn't|wrong|" +
		"unmet|attempt to|denied|refused"
	// refusals are the words of the system, of a shell and of databases.
	refusals = "no such file|no such host|no such table|no such column|permission denied|operation not permitted|connection refused|" +
		"connection reset|connection timed out|no route to host|command not found|unbound variable|parameter not set|bad substitution|" +
		"no space left|read-only file system|is a directory|not a directory|not empty|exec format|too many open files|" +
		"cannot allocate memory|quota exceeded|deadline exceeded|i/o timeout|access denied|authentication failed|constraint failed"
)

// rules has each kind of line. The first that fits a line decides, so a narrow rule comes before a wide one.
var rules = []rule{
	{name: "an engine's own line", fits: func(s said) bool { return isEngines(s.trimmed()) }},

	// A line in JSON or logfmt that has a level goes by that.
	{name: "a harmless entry", fits: entryAt(levelHarmless, levelWarning)},
	{name: "a fatal entry", weight: 80, cues: `fatal|panic|crit"|=crit|critical|alert|emerg|l":60|l": 60`, reach: oneMessage,
		fits: entryAt(levelFatal)},
	{name: "an entry that was retried", weight: 33, fits: both(entryAt(levelError), isRetried)},
	{name: "an entry of an error", weight: 58, cues: `error|"err"|=err |"eror|=eror|severe|l":50|l": 50`, reach: oneMessage,
		fits: entryAt(levelError)},

	{name: "a stack frame", fits: func(s said) bool { return isFrame(s.words) }},
	{name: "a command, or quoted code", fits: matching(
		`^(?:\++|\$) \S`, `^(?:> *)?\d+ +\|`, `^(?:raise|throw|except|catch|def|func|function|import|if|return|echo)[ (]`,
	)},
	{name: "the start of a test, or one that has passed", fits: matching(
		`^`+tag+`(?:✓|✔|√|\[\+\]|ok\s|PASS|SKIP|XFAIL|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT|NAME)|\[ +(?:OK|RUN) +\])`,
		`^not ok .*# TODO`,
	)},
	{name: "a test that has passed, by its end", cues: ". ok|..ok|skipped|ignored|passed|xfail|expected fail", fits: either(
		endingWith("... ok", "...ok", ".. ignored", "..ignored", "... Passed", "...Passed", "..Skipped", ".. Skipped"),
		containing(".. expected failure", "... skipped", "...skipped", " PASSED", " SKIPPED", " XFAIL", "' passed ("),
	)},

	// Summaries come after the error, and would fit the rules below.
	{name: "a caller's word that a command has failed", weight: 45, reach: oneReport, pointsTo: concluded,
		cues: ": ***|stopped|exit|exited|returned|elifecycle|recipe|halted", fits: matching(
			`^\S*make(?:\[\d+\])?: \*\*\* \[`, `^ninja: build stopped`, `^exit status \d+$`, `^\S+: recipe for target`, `^Execution halted`,
			`^(?:npm (?:ERR!|error) code )?ELIFECYCLE`, `^(?i:error):? (?:Command failed with exit code \d+\.?$|Recipe .* failed)`,
			`^(?:\S+ )?(?:The command|[Cc]ommand|Process|[Ss]cript|Job) (?:.* )?(?:exited with|completed with exit|returned a non-zero)`,
			`^(?:ERROR: )?(?:Job failed: exit code|command terminated with exit code|"[^"]+" exited with \d)`,
		)},
	{name: "a closing summary", weight: 38, cues: fails + "|error|err!|problem|giving up", reach: oneMessage, fits: either(
		containing("There were failing tests", "There are test failures", "did not complete successfully"), matching(
			`^FAIL(?:ED|URES)?[!:]?$`, `^FAIL\t`, `^FAILED (?:TEST|\()`, `^(?:> Task )?:\S+ FAILED`, `^FAILURE: Build`, `^test result: `,
			`^`+tag+`(?:\*\* )?(?:BUILD|TEST|Build) (?:FAILED|FAILURE|failed)`,
			`^\[(?:ERROR|error)\] *(?:$|COMPILATION|Failures:|Errors:|Total time)`,
			`^\[ERROR\] +(?:-> |To see|Re-run|For more|Please|After corr|\[Help|mvn <)`,
			`^(?:\S+ +){0,5}(?i:(?:build|tests?|job|compilation) (?:suite |run )?failed|giving up(?: after \d+ \w+)?)[.!]?$`,
			`^(?i:error):? (?:could not compile|aborting due|test failed, to|build failed|.*one or more)`,
			`^npm (?:ERR!|error) *(?:$|\S+\.log$|code|errno|syscall|path|command|Exit status|Failed at|Test failed|This is)`,
			`^npm (?:ERR!|error) (?:A complete log|Lifecycle|workspace|location|argv|node |npm |Linux|Darwin|\S+@\S+ \S+: )`,
			`^collect2(?:\.exe)?: `, `^\S*(?:clang|gcc)\S*: error: linker command`,
			`^[=✖\s]*[1-9]\d* (?:failed|failing|errors?|problems?)\b`,
			`^`+tag+`(?:Tests?|Test Suites|Tests run|Found|Executed|Ran):? +(?:\d.*\b)?[1-9]\d* (?:fail|error)`,
			`^`+tag+`Tests(?: run)?: \d+.*(?:Failures|Errors): [1-9]`, `^\d+ (?:examples|tests|runs|specs).*\b[1-9]\d* (?:failure|error)`,
			`^(?:subprocess\.)?CalledProcessError`, `^\S+: Error is not recoverable`,
			`^\[ERROR\] Failed to execute goal .*Compilation failure:?$`, `^\S+: Exiting with failure status`,
		))},
	{name: "an error that only says what has failed", weight: 55, cues: "error", reach: oneMessage, fits: matching(
		`^\[?(?i:error)\]?:? +(?:[\w-]+ ){1,3}failed[.!]?$`,
	)},

	// The log of a build or of tests goes on after these, so they count from afar.
	{name: "a crash", weight: 96, cues: "panic|fatal|sanitizer|terminate called|data race", reach: oneMessage, needsTest: true,
		fits: either(
			startingWith("panic: ", "fatal error: ", "FATAL ERROR: ", "terminate called ", "WARNING: DATA RACE"),
			containing("Fatal Python error"), matching(`^==\d+== ?ERROR: \w+Sanitizer`),
		)},
	{name: "a panic of Rust", weight: 96, cues: "panicked", reach: oneReport, pointsTo: announced,
		fits: matching(`^thread '.* panicked at `)},
	{name: "what pytest says of a failure", weight: 96, reach: oneSuite, needsTest: true, fits: startingWith("E   ")},
	{name: "pytest's heading", weight: 60, cues: "____ ", reach: oneSuite, namesTest: true, fits: matching(`^_{3,} .* _{3,}$`)},
	{name: "a failed test", weight: 92, cues: fails + "|error|not ok|[-] |✗ |✘ |● ", reach: oneSuite, namesTest: true, pointsTo: narrowed,
		fits: either(
			matching(
				`^--- FAIL: `, `^(?:FAIL|ERROR): \w+ \(`, `^(?:FAIL|ERROR) in \(`, `^not ok\b`, `^(?:=+ +)?\[-\] `, `^(?:✗|✘) `,
				`^(?:Failure|Error):$`, `^\[ +FAILED +\] \D`, `^(?:• )?\[FAIL(?:ED)?\] `, `^• Failure`, `^# +Failed test`, `^Failed \S+ \[`,
				`^FAIL +\S+ > `, `^(?:Test|Assertion) Failed: `, `^(?:──|--|###) (?:\d+\. )?(?:Failure|Error)`, `^\S+:\d+: Failure$`,
				`^Test Case .* failed`, `^(?:Failure|Error) (?:→|->) `, `^fatal: \[\S+\]: (?:FAILED|UNREACHABLE)!`,
			),
			containing("*** FAILED ***", "***Failed", "*failed*"), endingWith("<<< FAILURE!", "<<< ERROR!", " [FAIL]"),
			endsWithVerdict, isJestsHeading,
		)},
	{name: "a numbered failure", weight: 90, reach: oneSuite, namesTest: true, pointsTo: announced,
		fits: both(isNumbered, isAmongFailures)},
	{name: "a failed file of tests, or step", weight: 76, cues: fails + "|❌ |✖ ", reach: oneSuite, fits: matching(
		`^`+tag+`FAIL(?:ED)?:? +[^0\s]`, `^\S+ failed on line \d`, `^❌ +[^\s:]+(?:\s|$)`, `^✖ \D`,
	)},

	{name: "a warning", weight: 31, cues: "warn|warning|note|deprecat", reach: oneMessage, fits: either(labelledAs(levelWarning), matching(
		`^(?:\S+\s+){0,3}(?:[Ww]arn(?:ing)?|[Nn]ote|DEPRECATION|Deprecated|\w+Warning)\b`, `^\S+:\d+:[Ww]arning:`,
	))},
	{name: "a line with a harmless level", fits: labelledAs(levelHarmless)},

	{name: "a compiler's or a linter's error", weight: 88, reach: oneReport,
		cues: "error|undefined ref|undefined sym|❌ |^-- sc|-^ sc|e: file:|! undefined",
		fits: either(containing("undefined reference to"), matching(
			`^`+tag+`\S+[:(]\d+(?:[:,-]\d+)*\)?:? +(?:- )?(?:fatal |syntax )?(?i:error)\b`, `^\d+:\d+\s+error\s`,
			`^error(?:\[\w+\]| \w+\d+): `,
			`^(?:\[(?:ERROR|error)\]|ERROR:) +\S+\.\w+[:\[]\[?\d+`, `^\S+ ?: (?:fatal )?error [A-Z]+\d+`, `^CMake Error`, `^ERROR in \S`,
			`^\S*❌ +\S+:`, `^! \w+ Error`, `^psql:\S+ (?:ERROR|FATAL):`, `^Undefined symbols`, `^\^-*\^? SC\d+`,
			`^e: file:`, `^(?:PHP )?(?:Fatal|Parse) error: `, `^! Undefined control`,
			`^ERROR \d+ \(\w+\)`, `^(?:Parse|Runtime) error near line`,
		))},

	{name: "an error that was retried or ignored", weight: 33, cues: fails + "|error|exception|fatal|refused|timed out", fits: isRetried},

	// These end a program, unless it catches them.
	{name: "the cause of an exception", weight: 80, cues: "caused by|---> |[cause]", isFinal: true, pointsTo: announced, fits: matching(
		`^Caused by:`, `^---> \S+Exception`, `^\[cause\]: `,
	)},
	{name: "the end of a traceback", weight: 78, isFinal: true, fits: endsTraceback},
	{name: "an exception that nothing caught", weight: 76, cues: "exception|error|** (exit", isFinal: true, fits: matching(
		`^Exception in thread `, `^(?:Uncaught|Unhandled) `, `^\*\* \(`, `^\S+:\d+:in .*\([\w:]+\)$`, `^Error in .* :`,
	)},
	{name: "an exception with its trace", weight: 72, cues: "exception|error|failure", isFinal: true, fits: both(
		matching(`^`+exception+`\b`), hasTrace,
	)},
	{name: "what a build tool says went wrong", weight: 70, cues: "went wrong|aborted!|failed to solve", pointsTo: announced, fits: either(
		matching(`^\* What went wrong:`, `^\w+ aborted!$`), containing("failed to solve: "),
	)},
	{name: "a fatal error", weight: 70, reach: oneMessage, isFinal: true,
		cues: "fatal|fata[| crit|crit]|crit:|critical|emerg| ftl |[ftl]|: ***", fits: either(
			labelledAs(levelFatal), matching(`^(?:\S+: )?[Ff]atal(?: error)?:`, `^\S+: \*\*\* `),
		)},
	{name: "a signal", weight: 68, cues: "segmentation|core dumped|killed|out of memory|bus error", isFinal: true, fits: either(
		matching(`^(?:.*: |.*: .*\d +)?(?:Segmentation fault|Bus error|Killed(?:$|  ))`), withWordOf("core dumped|out of memory"),
	)},
	{name: "an assertion", weight: 66, cues: "assert|expect", reach: oneMessage, needsTest: true, isFinal: true, fits: matching(
		`^(?:\S+ )?Assertion\w*(?: .*)?(?::| failed)`, `^Failed asserting`, `^Expected(?::| \w+ \w)`, `^expect\(`,
		`^.*: Assertion .* failed`,
	)},

	{name: "a place in a file", weight: 62, reach: oneReport, fits: hasPlace},
	{name: "an exception", weight: 58, cues: "exception|error|ora-0|ora-1|ora-2", reach: oneMessage, fits: matching(
		`^`+tag+exception+`(?: \[\w+\])?:`, `^ORA-\d+:`, `^[A-Z][a-z]+ Error(?::| in )`, `^\| +`+exception+`:`,
	)},
	{name: "a line with the level of an error", weight: 56, cues: "error|erro[| err|[err]|severe", reach: oneMessage, fits: either(
		labelledAs(levelError), matching(`^(?:\S+: |npm |│ |##|::)?\[?[Ee]rror[\]:! ]`),
	)},
	{name: "klog's error", weight: 56, reach: oneMessage, fits: isKlogsError},

	{name: "a count of no failures", cues: fails + "|error|vulnerabilities", fits: matching(
		`(?i)\b(?:0|no|without) (?:errors?|failures?|failed|vulnerabilities)\b`,
		`(?i)(?:errors?|failures?|failed)"? ?[:=] ?(?:0|null|nil|<nil>|none|false|\[\])`,
	)},

	// These are for the tools and scripts that no rule above knows.
	{name: "the heading of some failures", weight: 59, cues: fails + "|error", reach: oneReport, pointsTo: announced, fits: matching(
		`^(?i:failures|errors|fail(?:ed|ing) (?:tests|specs|checks|scenarios)):$`,
	)},
	{name: "the verdict of any other tool", weight: 59, cues: fails + "|✗ |✘ |✖ |✕ ", reach: oneReport, fits: either(
		both(containing("FAIL"), withWordOf("fail|failed|failure")), containing("✗ ", "✘ ", "✖ ", "✕ "),
	)},
	{name: "a comparison that has failed", weight: 54, cues: "expected", reach: oneReport, fits: both(
		withWordOf("expected"), withWordOf("but|got|actual|received"),
	)},
	{name: "a pointer to more", cues: "for more|for details", fits: startingWith("For more ", "For details")},
	{name: "an error of the system or of a database", weight: 57, cues: refusals, reach: oneMessage, fits: withWordOf(refusals)},
	{name: "an error that is named within a line", weight: 53, cues: "error|exception", reach: oneMessage, fits: containing(
		"Error: ", " error: ", "Exception: ", " Error at ",
	)},
	{name: "a program's complaint, after its name", weight: 54, cues: complaints + "|curl: (| not ", reach: oneMessage, fits: both(
		matching(`^(?:[a-z./][^\s:]*|E): `), either(withWordOf(complaints+"|not"), startingWith("curl: (")),
	)},
	{name: "a complaint", weight: 44, cues: complaints, reach: oneMessage, fits: withWordOf(complaints)},
	{name: "a refused request", weight: 44, cues: "http |http/|status|bad gateway|bad request", reach: oneMessage, fits: either(
		matching(`(?:HTTP(?:/[\d.]+)?|[Ss]tatus(?: ?[Cc]ode)?:?) [45]\d\d\b`), containing("Bad Gateway", "Bad Request"),
	)},
	{name: "a finding at a line", weight: 46, cues: "at line|on line|in line|, line ", reach: oneMessage, fits: matching(` lines? \d`)},
	{name: "the death of a Perl program", weight: 46, fits: isPerlsDeath},
	{name: "a difference", weight: 46, cues: "@@ -|diff in |would reformat", reach: oneReport,
		fits: startingWith("@@ -", "Diff in ", "would ")},
	{name: "advice", weight: 40, cues: "please|to fix|usage:", reach: oneMessage, fits: matching(`\b[Pp]lease |\bto fix\b|^[Uu]sage: `)},
}
