package owners

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"podlapse.io/podlapse/reaper/stamp"
)

//go:embed table.yaml
var builtinFile []byte

// Table holds a Rule for each known kind, the launchers, the deployers and the pods that own pods. It does not change once made.
type Table struct {
	rules map[stamp.Kind]*Rule
	// The first launcher, or deployer, that matches an object counts.
	launchers []*Launcher
	deployers []deployer
	podOwners []podOwner
}

// Builtin returns the table that ships with podlapse.
func Builtin() *Table { return builtin() }

var builtin = sync.OnceValue(func() *Table {
	table, err := new(Table).With(builtinFile)
	if err != nil {
		panic("the embedded owner table is broken: " + err.Error())
	}
	return table
})

// With returns a copy of t in which the entries of an owner-rules file, in UTF-8,
// are added, or replace those of the same kind or name.
func (t *Table) With(file []byte) (*Table, error) {
	table, err := parse(file)
	if err != nil {
		return nil, err
	}
	for kind, old := range t.rules {
		rule := table.rules[kind]
		if rule == nil {
			table.rules[kind] = old
			continue
		}
		// A file that knows nothing of runs must not take their safeguards away.
		rule.row.Run = cmp.Or(rule.row.Run, old.row.Run)
		rule.row.Scheduler = cmp.Or(rule.row.Scheduler, old.row.Scheduler)
		rule.row.PodNames = cmp.Or(rule.row.PodNames, old.row.PodNames)
	}
	table.launchers = withUnreplaced(table.launchers, t.launchers, (*Launcher).Name)
	table.deployers = withUnreplaced(table.deployers, t.deployers, func(d deployer) string { return d.Name })
	table.podOwners = withUnreplaced(table.podOwners, t.podOwners, func(p podOwner) string { return p.name })
	return table, nil
}

// withUnreplaced puts after added those of old whose names it lacks.
func withUnreplaced[T any](added, old []T, name func(T) string) []T {
	all := slices.Clone(added)
	for _, entry := range old {
		replaced := slices.ContainsFunc(added, func(other T) bool { return strings.EqualFold(name(other), name(entry)) })
		if !replaced {
			all = append(all, entry)
		}
	}
	return all
}

// Rule returns the rule for a kind, or nil.
func (t *Table) Rule(kind stamp.Kind) *Rule { return t.rules[kind] }

// Kinds lists the kinds that have a rule, sorted.
func (t *Table) Kinds() []stamp.Kind { return slices.Sorted(maps.Keys(t.rules)) }
