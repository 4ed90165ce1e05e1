package policy

// MaxChain is the limit on the owners in a pod's chain.
const MaxChain = 8

// WalkChain visits owners, nearest first. visit reads one and returns its parent, or the zero Ref to end the walk.
// Owner references can form a loop, so the walk also ends after MaxChain visits. beyond is then the owner that was next.
func WalkChain[Ref comparable](nearest Ref, visit func(owner Ref) (parent Ref, err error)) (beyond Ref, err error) {
	var none Ref
	owner := nearest
	for visited := 0; owner != none && visited < MaxChain; visited++ {
		owner, err = visit(owner)
		if err != nil {
			return none, err
		}
	}
	return owner, nil
}
