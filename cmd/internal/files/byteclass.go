package files

// byteClass is a set of bytes, as a table because it sits in the inner loops.
type byteClass [256]bool

var (
	plainInString = classOf(" ~").without(`"\`)
	inLiteral     = classOf("09", "az", "AZ", "++", "--", "..")
	inAnchorName  = classOf("09", "az", "AZ", "--", "__")
)

// classOf takes ranges, each as its first and last byte.
func classOf(ranges ...string) (class byteClass) {
	for _, r := range ranges {
		for c := int(r[0]); c <= int(r[1]); c++ {
			class[c] = true
		}
	}
	return class
}

func (class byteClass) without(members string) byteClass {
	for _, c := range []byte(members) {
		class[c] = false
	}
	return class
}

// span counts the bytes at the start of text that are in the class.
func (class *byteClass) span(text []byte) int {
	for i, c := range text {
		if !class[c] {
			return i
		}
	}
	return len(text)
}
