package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "podlapse.io/podlapse/"

type place struct {
	// mayImport holds patterns as for path.Match.
	mayImport []string
	pure      bool
}

var (
	pureCore = []string{"reaper/stamp", "reaper/owners", "reaper/verdict"}
	onFacts  = append([]string{"reaper/kube", "reaper/facts"}, pureCore...)
	// base lacks the reaper itself, which only the server commands import, and the archiver.
	base = slices.Concat(onFacts, pureArchive, []string{
		"certs", "manifests", "reaper/archive/api", "reaper/archive/api/client", "webhook", "webhook/*",
	})
	pureArchive = []string{
		"reaper/archive", "reaper/archive/podstate", "reaper/archive/logtext", "reaper/archive/diagnose", "reaper/archive/report",
		"reaper/archive/delivery", "reaper/archive/merge", "reaper/archive/failing", "reaper/archive/changes",
	}
	// belowCommit is what any part of the archiver may import.
	belowCommit = slices.Concat(pureCore, pureArchive, []string{
		"reaper/kube", "reaper/archive/store", "reaper/archive/store/bucket", "reaper/internal/schedule", "reaper/internal/limiter",
		"reaper/internal/recent",
		"reaper/archiver/cluster", "reaper/archiver/eventlog", "reaper/archiver/metrics", "reaper/archiver/retry", "reaper/archiver/scratch",
	})
	sources = append([]string{"reaper/archiver/commit"}, belowCommit...)
	inspect = append([]string{
		"cmd/internal/files", "cmd/internal/output", "cmd/internal/inspect/*", "cmd/internal/server/register",
	}, base...)
	commands = append([]string{"cmd/internal/exit", "cmd/internal/flags", "cmd/internal/server"}, inspect...)
)

// places is the table of docs/architecture.md, less the packages that may import anything.
var places = map[string]place{
	"reaper/stamp":             {pure: true},
	"reaper/owners":            {pure: true, mayImport: []string{"reaper/stamp"}},
	"reaper/verdict":           {pure: true, mayImport: []string{"reaper/stamp", "reaper/owners"}},
	"reaper/kube":              {mayImport: []string{"reaper/stamp", "reaper/owners"}},
	"reaper/facts":             {mayImport: onFacts},
	"reaper/internal/schedule": {},
	"reaper/internal/limiter":  {},
	"reaper/internal/recent":   {},
	"reaper/internal/spool":    {},
	"reaper/internal/*":        {mayImport: append([]string{"reaper/internal/schedule"}, onFacts...)},
	"reaper":                   {mayImport: append([]string{"reaper/internal/*"}, onFacts...)},

	"reaper/archive":     {pure: true, mayImport: []string{"reaper/stamp"}},
	"reaper/archive/*":   {pure: true, mayImport: slices.Concat(pureCore, pureArchive)},
	"reaper/archive/api": {mayImport: append([]string{"reaper/stamp"}, pureArchive...)},
	"reaper/archive/store": {
		mayImport: []string{"reaper/stamp", "reaper/archive", "reaper/archive/api", "reaper/archive/merge", "reaper/archive/store/bucket"},
	},
	"reaper/archive/store/bucket": {mayImport: []string{"reaper/archive/api"}},
	"reaper/archive/api/client":   {mayImport: slices.Concat(pureCore, pureArchive, []string{"reaper/archive/api", "reaper/kube"})},
	"reaper/archive/api/server": {
		mayImport: slices.Concat(pureCore, []string{
			"reaper/archive", "reaper/archive/*", "reaper/archive/store/bucket", "reaper/kube", "reaper/internal/limiter",
		}),
	},

	"reaper/archiver": {
		mayImport: append([]string{"reaper/archiver/*", "reaper/archive/api", "reaper/archive/api/server"}, belowCommit...),
	},
	"reaper/archiver/*": {mayImport: belowCommit},
	"reaper/archiver/importer": {
		mayImport: append([]string{"reaper/archiver/importer/format1", "reaper/archive/api"}, belowCommit...),
	},
	"reaper/archiver/alert":            {mayImport: append([]string{"reaper/archive/api"}, belowCommit...)},
	"reaper/archiver/importer/format1": {mayImport: belowCommit},
	"reaper/archiver/interim":          {mayImport: append([]string{"reaper/internal/spool"}, belowCommit...)},
	"reaper/archiver/intake":           {mayImport: append([]string{"reaper/archiver/interim", "reaper/internal/spool"}, sources...)},
	"reaper/archiver/kubelet":          {mayImport: sources},
	"reaper/archiver/runs":             {mayImport: sources},
	"reaper/archiver/internal/fixture": {mayImport: sources},

	"reaper/agent": {
		mayImport: append([]string{"reaper/agent/*", "reaper/internal/spool", "reaper/stamp", "reaper/kube"}, pureArchive...),
	},
	"reaper/agent/cri":      {pure: true},
	"reaper/agent/logfiles": {},

	"webhook/policy":  {pure: true, mayImport: []string{"reaper/stamp", "reaper/owners"}},
	"webhook":         {mayImport: []string{"webhook/policy", "reaper/stamp", "reaper/owners"}},
	"webhook/lookup":  {mayImport: append([]string{"webhook", "webhook/policy", "reaper/kube"}, pureCore...)},
	"webhook/restamp": {mayImport: append([]string{"webhook", "webhook/policy", "webhook/lookup", "reaper/kube"}, pureCore...)},
	"certs":           {},
	"manifests":       {},

	"cmd/podlapse":               {mayImport: []string{"cmd/internal/cli"}},
	"cmd/podlapse-server":        {mayImport: []string{"cmd/internal/cli"}},
	"cmd/podlapse-archiver":      {mayImport: []string{"cmd/internal/cli", "cmd/internal/command/archiver"}},
	"cmd/internal/cli":           {mayImport: append([]string{"cmd/internal/command/*"}, commands...)},
	"cmd/internal/cli/clitest":   {mayImport: []string{"cmd/internal/cli"}},
	"cmd/internal/command/*":     {mayImport: commands},
	"cmd/internal/command/serve": {mayImport: append([]string{"reaper", "reaper/agent"}, commands...)},
	"cmd/internal/command/ui":    {mayImport: append([]string{"cmd/internal/ui", "cmd/internal/ui/loopback"}, commands...)},
	"cmd/internal/command/archiver": {mayImport: append([]string{
		"cmd/internal/ui", "reaper/archiver", "reaper/archiver/scratch", "reaper/archiver/cluster", "reaper/archiver/importer",
		"reaper/archiver/alert", "reaper/archive/store", "reaper/archive/store/bucket", "reaper/archive/api/server",
	}, commands...)},
	"cmd/internal/flags":       {mayImport: append([]string{"cmd/internal/exit"}, inspect...)},
	"cmd/internal/ui":          {mayImport: inspect},
	"cmd/internal/inspect":     {},
	"cmd/internal/inspect/*":   {mayImport: inspect},
	"cmd/internal/server":      {mayImport: base},
	"cmd/internal/server/*":    {mayImport: base},
	"cmd/internal/ui/loopback": {},
	"cmd/internal/exit":        {},
	"cmd/internal/files":       {},
	"cmd/internal/output":      {},
}

var unrestricted = []string{"cmd/internal/testenv/*", "cmd/internal/test/*", "cmd/internal/tools/*"}

// match returns the first of patterns that dir matches, or "".
func match(patterns []string, dir string) string {
	for _, pattern := range patterns {
		if ok, _ := path.Match(pattern, dir); ok {
			return pattern
		}
	}
	return ""
}

// placeOf prefers a package's own row to a pattern.
func placeOf(dir string) string {
	if _, listed := places[dir]; listed {
		return dir
	}
	return match(slices.Collect(maps.Keys(places)), dir)
}

var (
	impureImports = []string{"os", "net", "log", "syscall", "io/fs", "io/ioutil", "k8s.io/client-go", "k8s.io/klog", "sigs.k8s.io/controller-runtime"}
	clockCalls    = []string{"time.Now", "time.Since", "time.Until", "time.After", "time.AfterFunc", "time.Sleep", "time.NewTimer", "time.NewTicker", "time.Tick", "metav1.Now"}
)

// violations checks one file of the package in dir.
func violations(dir string, file *ast.File) (found []string) {
	place, listed := places[placeOf(dir)]
	if !listed {
		return []string{"is in no place of the table"}
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		ours, isOurs := strings.CutPrefix(imported, module)
		impure := slices.ContainsFunc(impureImports, func(p string) bool { return imported == p || strings.HasPrefix(imported, p+"/") })
		if isOurs && match(place.mayImport, ours) == "" || place.pure && impure {
			found = append(found, "imports "+imported)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok && place.pure {
			if pkg, ok := selector.X.(*ast.Ident); ok && slices.Contains(clockCalls, pkg.Name+"."+selector.Sel.Name) {
				found = append(found, "reads the clock with "+selector.Sel.Name)
			}
		}
		return true
	})
	return found
}

func TestPackagesKeepToTheirPlaces(t *testing.T) {
	root, seen := os.DirFS("../../../.."), map[string]bool{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (match(unrestricted, name) != "" || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, 0)
		require.NoError(t, err)
		seen[placeOf(path.Dir(name))] = true
		assert.Empty(t, violations(path.Dir(name), file), name)
		return nil
	}))
	assert.Len(t, seen, len(places))
}

func TestTheCheckFindsEachKindOfViolation(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", `package p
		import ("net/http"; "time"; "podlapse.io/podlapse/webhook")
		var now = time.Now`, 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"imports net/http", "imports " + module + "webhook", "reads the clock with Now"}, violations("reaper/verdict", file))
	assert.Equal(t, []string{"imports " + module + "webhook"}, violations("reaper", file))
	assert.NotEmpty(t, violations("util", file))
	assert.NotEmpty(t, violations("cmd/internal/util", file))

	for dir, imported := range map[string]string{
		"cmd/internal/command/hold":  "cmd/internal/command/plan",
		"cmd/internal/inspect/plan":  "cmd/internal/command/plan",
		"cmd/internal/ui":            "cmd/internal/command/explain",
		"reaper/archiver/kubelet":    "reaper/archiver",
		"reaper/archiver/intake":     "reaper/archiver/kubelet",
		"reaper/archiver/commit":     "reaper/archiver/intake",
		"reaper/kube":                "reaper",
		"reaper/internal/podindex":   "reaper",
		"cmd/internal/command/prune": "reaper",
		"cmd/internal/cli":           "cmd/internal/testenv/harness",
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", `package p; import "`+module+imported+`"`, 0)
		require.NoError(t, err)
		assert.Equal(t, []string{"imports " + module + imported}, violations(dir, file), dir)
	}
}
