package failing

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

var varying = regexp.MustCompile(`[0-9a-f]{7,}|\d+`)

// AppendShape appends a line, as it is seen, without its times, numbers, addresses and generated names.
func AppendShape(to, line []byte) []byte {
	return append(to, varying.ReplaceAll(line, []byte("0"))...)
}

// SignatureLength is that of a Digest.
const SignatureLength = 10

// Digest makes a signature of some texts.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:SignatureLength/2])
}
