package report

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// wildcard stands in a pattern for what differs from run to run.
const wildcard = "*"

var (
	uuids = regexp.MustCompile(`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// parts are what lies between a name's dashes and dots.
	parts = regexp.MustCompile(`[^-.]+`)
	// counter is a number, or a time such as 20260302t0400z.
	counter = regexp.MustCompile(`^\d+(?:t\d+z?)?$`)
	// hash has a digit, or else is longer than any word of those letters. The g is that of "git describe".
	hash = regexp.MustCompile(`^g?[0-9a-f]{6,}$`)
	// random has the characters that the API server and the controllers choose from.
	random = regexp.MustCompile(`^[bcdfghjklmnpqrstvwxz2456789]+$`)
	// numbered is a word with its number, as in pr101 or v2. Any other single letter makes a name, such as s3 or x86.
	numbered  = regexp.MustCompile(`^([a-z]{2,}|v)\d+$`)
	wildcards = regexp.MustCompile(`\*(?:[-.]\*)+`)
)

// words only look as if they were generated or numbered.
var words = sets.New(
	"aarch64", "amd64", "arm32", "arm64", "armv6", "armv7", "armv8", "base64", "db2", "ec2", "ed25519", "http2", "http3", "ipv4", "ipv6",
	"md5", "oauth2", "ppc64", "riscv64", "route53", "sha1", "sha256", "sha512", "utf8", "win32", "win64",
	"https", "mssql", "mqtts", "pgsql", "smtps",
)

const (
	// randomLength is that of the suffix of a generated name.
	randomLength = 5
	// longestHexWord is the length of "fabaceae".
	longestHexWord = 8
)

// patternOf is a name with a wildcard for each stretch of numbers, hashes and generated suffixes.
func patternOf(name string) string {
	name = uuids.ReplaceAllLiteralString(name, wildcard)
	isFirst := true
	name = parts.ReplaceAllStringFunc(name, func(part string) string {
		pattern := patternOfPart(part, isFirst)
		isFirst = false
		return pattern
	})
	return wildcards.ReplaceAllLiteralString(name, wildcard)
}

func patternOfPart(part string, isFirst bool) string {
	hasDigit := strings.ContainsAny(part, "0123456789")
	isHash := hash.MatchString(part) && (hasDigit || len(part) > longestHexWord)
	isRandom := !isFirst && random.MatchString(part) && (len(part) == randomLength || (len(part) > randomLength && hasDigit))
	switch {
	case words.Has(part):
		return part
	case isHash || isRandom || counter.MatchString(part):
		return wildcard
	case !hasDigit:
		return part
	case strings.HasPrefix(part, "retry") && numbered.MatchString(part) && !isFirst:
		// Tekton's suffix, which a first try lacks.
		return wildcard
	}
	return numbered.ReplaceAllString(part, "${1}"+wildcard)
}
