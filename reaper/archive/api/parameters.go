package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/logtext"
	"podlapse.io/podlapse/reaper/archive/report"
)

// Values are the query's parameters in a URL. The Namespace is not among them, since the path has it.
func (q Query) Values() url.Values {
	values := url.Values{
		"kind": {q.Kind}, "name": {q.Name}, "uid": {string(q.UID)}, "owner": {q.Owner},
		"labelSelector": {q.Selector}, "outcome": {strings.Join(q.Outcomes, ",")}, "workload": {q.Workload},
		"signature": {q.Signature}, "node": {q.Node}, "by": {string(q.By)},
	}
	var enders []string
	for _, by := range q.EndedBy {
		enders = append(enders, string(by))
	}
	values.Set("endedBy", strings.Join(enders, ","))
	for parameter, at := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !at.IsZero() {
			values.Set(parameter, at.UTC().Format(time.RFC3339))
		}
	}
	for parameter, n := range map[string]int{"limit": q.Limit, "periods": q.Periods, "latest": q.Latest} {
		if n != 0 {
			values.Set(parameter, strconv.Itoa(n))
		}
	}
	if q.WithExpiry {
		values.Set("expiry", "true")
	}
	if q.LatestFailed {
		values.Set("latestFailed", "true")
	}
	return withoutEmpty(values)
}

// ParseQuery is the reverse of Values. It refuses only a time, and leaves the rest to ForPods and its like.
func ParseQuery(values url.Values) (Query, error) {
	q := Query{
		Kind: values.Get("kind"), Name: values.Get("name"), UID: types.UID(values.Get("uid")), Owner: values.Get("owner"),
		Selector: values.Get("labelSelector"), Workload: values.Get("workload"), LatestFailed: values.Get("latestFailed") == "true",
		Outcomes: list(values, "outcome"),
		Traits:   Traits{Signature: values.Get("signature"), Node: values.Get("node")}, By: report.By(values.Get("by")),
		WithExpiry: values.Get("expiry") == "true",
		Limit:      positive(values, "limit"), Periods: positive(values, "periods"), Latest: number(values, "latest", 0),
	}
	for _, by := range list(values, "endedBy") {
		q.EndedBy = append(q.EndedBy, archive.EndedBy(by))
	}
	var err error
	if values.Get("since") != "" {
		q.Since, err = time.Parse(time.RFC3339, values.Get("since"))
		if err != nil {
			return q, Invalid("since")
		}
	}
	if values.Has("until") {
		q.Until, err = time.Parse(time.RFC3339, values.Get("until"))
		if err != nil {
			return q, Invalid("until")
		}
	}
	return q, nil
}

// GrepValues are the parameters of a search through the logs.
func GrepValues(q Query, g logtext.Grep) url.Values {
	values := q.Values()
	values.Set("pattern", g.Pattern)
	values.Set("container", g.Container)
	values.Set("context", strconv.Itoa(g.Context))
	values.Set("ignoreCase", strconv.FormatBool(g.IgnoreCase))
	values.Set("fixed", strconv.FormatBool(g.Fixed))
	values.Set("count", strconv.FormatBool(g.CountOnly))
	if g.From > 0 {
		values.Set("fromLine", strconv.Itoa(g.From))
	}
	return withoutEmpty(values)
}

// ParseGrep reads what GrepValues adds to a query's.
func ParseGrep(values url.Values) (logtext.Grep, error) {
	lines, err := strconv.Atoi(cmp.Or(values.Get("context"), "0"))
	if err != nil {
		return logtext.Grep{}, Invalid("context")
	}
	return logtext.Grep{
		Pattern: values.Get("pattern"), Container: values.Get("container"), Context: lines, From: number(values, "fromLine", 0),
		IgnoreCase: values.Get("ignoreCase") == "true", Fixed: values.Get("fixed") == "true", CountOnly: values.Get("count") == "true",
	}, nil
}

func list(values url.Values, parameter string) []string {
	return strings.FieldsFunc(values.Get(parameter), func(r rune) bool { return r == ',' })
}

func withoutEmpty(values url.Values) url.Values {
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return values
}

// notANumber is outside every parameter's range. So checkNumber refuses it, and names the range that the request has.
const notANumber = -1

func number(values url.Values, parameter string, usual int) int {
	if values.Get(parameter) == "" {
		return usual
	}
	n, err := strconv.Atoi(values.Get(parameter))
	if err != nil {
		return notANumber
	}
	return n
}

// positive reads a number whose zero stands for the default, and so cannot be asked for.
func positive(values url.Values, parameter string) int {
	if values.Get(parameter) == "" {
		return 0
	}
	return cmp.Or(number(values, parameter, 0), notANumber)
}

func checkNumber(parameter string, n, least, most int) error {
	if n < least || n > most {
		return Invalid(fmt.Sprintf("%s, which may be %d to %d,", parameter, least, most))
	}
	return nil
}
