package client

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"podlapse.io/podlapse/reaper/archive/api"
)

func pathIn(q api.Query, rest ...string) []string {
	if q.Namespace == "" {
		return rest
	}
	return append([]string{"namespaces", q.Namespace}, rest...)
}

func valuesOf(q api.Query) url.Values {
	values := url.Values{
		"kind": {q.Kind}, "name": {q.Name}, "uid": {string(q.UID)}, "owner": {q.Owner},
		"labelSelector": {q.Selector}, "outcome": {strings.Join(q.Outcomes, ",")}, "workload": {q.Workload},
	}
	if !q.Since.IsZero() {
		values.Set("since", q.Since.UTC().Format(time.RFC3339))
	}
	if !q.Until.IsZero() {
		values.Set("until", q.Until.UTC().Format(time.RFC3339))
	}
	if q.LatestFailed {
		values.Set("latestFailed", "true")
	}
	for parameter, n := range map[string]int{"limit": q.Limit, "periods": q.Periods, "latest": q.Latest} {
		if n > 0 {
			values.Set(parameter, strconv.Itoa(n))
		}
	}
	return values
}
