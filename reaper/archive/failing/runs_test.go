package failing

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runs has a part of the failing line of each log in testdata/runs, or none. The logs are of real runs, with their folder renamed to /app.
var runs = map[string]string{
	"bunyan":            `"level":50`,
	"c-assert":          "shop: cart.c:2: main: Assertion `n < 2' failed.",
	"curl":              "curl: (37) Couldn't open file /data/orders.csv",
	"eslint":            "'totl' is not defined",
	"git":               "error: pathspec 'release' did not match any file(s) known to git",
	"go-build":          `./main.go:2:8: "os" imported and not used`,
	"go-deadlock":       "fatal error: all goroutines are asleep - deadlock!",
	"go-log-fatal":      "open /etc/shop/settings.yaml",
	"go-panic":          "panic: runtime error: invalid memory address or nil pointer dereference",
	"go-subtest":        "--- FAIL: TestTax/reduced",
	"go-test":           "--- FAIL: TestCheckout",
	"go-test-json":      "--- FAIL: TestCheckout",
	"go-test-other":     "--- FAIL: TestRefund",
	"go-test-panic":     "panic: assignment to entry in nil map [recovered, repanicked]",
	"go-test-timeout":   "panic: test timed out after 1s",
	"go-test-verbose":   "--- FAIL: TestCheckout",
	"go-testify":        "--- FAIL: TestCheckout",
	"java-caused-by":    "Caused by: java.nio.file.NoSuchFileException: /data/orders.csv",
	"java-heap":         `Exception in thread "main" java.lang.OutOfMemoryError: Java heap space`,
	"java-no-class":     "Caused by: java.lang.ClassNotFoundException: Exprt",
	"javac":             "A.java:2: error: cannot find symbol",
	"jest":              "● cart › adds up",
	"just-stops":        "",
	"klog":              `"Sync stopped"`,
	"logrus":            "level=error",
	"make-gcc":          "cart.c:3:10: error: ‘totl’ undeclared (first use in this function)",
	"make-linker":       "cart.c:(.text+0x5): undefined reference to `total'",
	"make-no-rule":      "make: *** No rule to make target 'shop.tar', needed by 'deploy'.  Stop.",
	"make-recipe":       "orders has 3 columns, wanted 4",
	"minitest":          "CartTest#test_total [cart_test.rb:3]:",
	"mocha":             "1) cart",
	"node":              "TypeError: Cannot read properties of undefined (reading 'total')",
	"node-cause":        "[cause]: Error: ENOENT: no such file or directory, open '/data/orders.csv'",
	"node-module":       "Error: Cannot find module 'left-padd'",
	"node-test":         "not ok 2 - total",
	"npm-no-command":    "sh: 1: webpak: not found",
	"npm-no-script":     `npm error Missing script: "lint"`,
	"perl":              "no orders at job.pl line 1.",
	"pg-dump":           `database "shop" does not exist`,
	"php":               "PHP Fatal error:  Uncaught RuntimeException: no orders in /app/job.php:2",
	"pino":              `"level":50`,
	"psql":              `psql:migrate.sql:4: ERROR:  duplicate key value violates unique constraint "orders_pkey"`,
	"psql-command":      `ERROR:  relation "customers" does not exist`,
	"psql-transaction":  `psql:migrate.sql:2: ERROR:  column "totl" does not exist`,
	"pytest":            "E       assert 1999 == 2000",
	"python-caught":     "KeyError: 'customer_id'",
	"python-chained":    "ExportError: the orders could not be read",
	"python-during":     "ValueError: invalid literal for int() with base 10: 'eu-west'",
	"python-group":      "| ValueError: bad date in part 3",
	"python-import":     "ModuleNotFoundError: No module named 'pandass'",
	"python-logged":     "FileNotFoundError: [Errno 2] No such file or directory: '/data/orders.csv'",
	"python-subprocess": "cp: cannot stat '/data/orders.csv': No such file or directory",
	"python-syntax":     "SyntaxError: invalid syntax",
	"python-unittest":   "FAIL: test_total (test_cart.CartTest.test_total)",
	"rspec":             "1) Cart adds up",
	"ruby":              "job.rb:2:in `fetch': key not found: :total (KeyError)",
	"rust-build":        "error[E0308]: mismatched types",
	"rust-panic":        "called `Result::unwrap()`",
	"rust-test":         "assertion `left == right` failed",
	"segfault":          "Segmentation fault",
	"shell-no-command":  "run.sh: 3: pg_dumpp: not found",
	"shell-set-e":       "cp: cannot stat '/data/orders.csv': No such file or directory",
	"shell-silent":      "",
	"shell-trap":        "tar: /data/orders.tar: Cannot open: No such file or directory",
	"shell-unbound":     "run.sh: line 3: BUCKET: unbound variable",
	"shellcheck":        "SC2164",
	"slog-json":         `"level":"ERROR"`,
	"slog-logfmt":       "level=ERROR",
	"sqlite":            "Error: in prepare, no such table: orders",
	"sqlite-script":     "Runtime error near line 2: UNIQUE constraint failed: a.id (19)",
	"structlog":         "export_stopped",
	"tsc":               "cart.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'.",
	"vitest":            "FAIL  cart.test.js > cart > adds up",
	"zap-console":       "FATAL",
	"zap-json":          `"level":"fatal"`,
}

func logOfRun(t *testing.T, name string) string { return read(t, "runs/"+name+".log") }

func TestRealRuns(t *testing.T) {
	files, err := os.ReadDir("testdata/runs")
	require.NoError(t, err)
	require.Len(t, files, len(runs))
	for name, want := range runs {
		t.Run(name, func(t *testing.T) {
			log := logOfRun(t, name)
			found := find(t, log)
			if want == "" {
				assert.Nil(t, found.Line)
				return
			}
			require.Contains(t, quoted(found), want)
			assert.Contains(t, strings.Split(log, "\n")[found.Line.Number-1], want)
		})
	}
}
