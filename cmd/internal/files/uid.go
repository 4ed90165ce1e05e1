package files

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// NoUID starts what stands in for the UID that a hand-written object or reference lacks.
const NoUID types.UID = "name:"

// UIDByName returns such a stand-in.
func UIDByName(kind, name string) types.UID { return NoUID + types.UID(kind+"/"+name) }

// MayBeSame takes the UIDs of two objects of one name. It is false only if both are real, and differ.
func MayBeSame(a, b types.UID) bool {
	isReal := func(uid types.UID) bool { return uid != "" && !strings.HasPrefix(string(uid), string(NoUID)) }
	return a == b || !isReal(a) || !isReal(b)
}
