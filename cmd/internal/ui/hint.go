package ui

import (
	"fmt"

	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/stamp"
)

// addHint is for a search that had no log to look at. It finds the filter without which there would have been some.
func (v *visit) addHint(s *searchView, client api.Reader, q api.Query) error {
	s.Hint = "No pod was archived in this period."
	all := api.Query{Namespace: q.Namespace, Since: q.Since, Until: q.Until, Limit: 1}
	// Each adds one filter to those before it.
	filters := []struct {
		parameter, hint string
		add             func()
	}{
		{"", s.Hint, func() {}},
		{"of", "No archived pod of this period has the name or the owner %s. An owner is written as KIND/NAME.", func() {
			all.Name = q.Name
			all.Owner = q.Owner
		}},
		{"selector", "None of the pods has the labels %s.", func() { all.Selector = q.Selector }},
		{"outcome", "None of the pods has the outcome %s.", func() { all.Outcomes = q.Outcomes }},
	}
	for _, filter := range filters {
		if filter.parameter != "" && v.parameter(filter.parameter) == "" {
			continue
		}
		filter.add()
		found, err := client.Search(v.ctx, all)
		if err != nil || len(found.Items) == 0 {
			v.blame(s, filter.parameter, filter.hint)
			return err
		}
	}
	s.Hint = "None of the pods has a log."
	if v.parameter("container") != "" {
		v.blame(s, "container", "None of the pods has a log of a container %s.")
	}
	return nil
}

func (v *visit) blame(s *searchView, parameter, hint string) {
	if parameter != "" {
		s.Hint = fmt.Sprintf(hint, stamp.Quote(v.parameter(parameter)))
		s.Wider = new(v.here.With(parameter, ""))
	}
}
