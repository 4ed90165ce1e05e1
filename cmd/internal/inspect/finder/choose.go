package finder

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podlapse.io/podlapse/cmd/internal/output"
	"podlapse.io/podlapse/reaper/stamp"
)

// Choice narrows down the pods whose logs are wanted.
type Choice struct {
	Selector string
	// Since leaves out the archived pods that finished before it.
	Since time.Time
	// UID is a pod's or an owner's.
	UID types.UID
	// AllPods takes the pods of earlier owners of a name too, and Last only the newest run or pod.
	AllPods, Last bool
}

// ChooseSelected returns the pods that match the selector, oldest first. None is an error.
func (f *Finder) ChooseSelected(ctx context.Context, c Choice) ([]*Pod, error) {
	pods, err := f.Pods(ctx, stamp.Ref{}, c.Selector, c.Since)
	if err != nil {
		return nil, err
	}
	pods = c.withUID(pods, stamp.Ref{})
	if len(pods) == 0 {
		return nil, fmt.Errorf("no pod in namespace %s matches %s, live or archived%s", f.Namespace, c.Selector, c.inThatTime())
	}
	if c.Last {
		return pods[len(pods)-1:], nil
	}
	return pods, nil
}

// ChooseOwned returns the pods of the newest owner of a name, oldest first. None is an error.
func (f *Finder) ChooseOwned(ctx context.Context, owner stamp.Ref, c Choice) ([]*Pod, error) {
	all, err := f.Pods(ctx, owner, c.Selector, c.Since)
	if len(all) == 0 {
		if err == nil {
			err = fmt.Errorf("%s has no pod in namespace %s, live or archived%s", owner, f.Namespace, c.inThatTime())
		}
		return nil, fmt.Errorf("%w%s", err, f.Suggest(ctx, owner))
	}
	pods := c.withUID(all, owner)
	if c.UID == "" && !c.AllPods {
		pods = f.OfNewestOwner(ctx, owner, all)
		if left := len(all) - len(pods); left > 0 {
			f.notef("left out %s of an earlier %s; --all-pods shows all", output.Count(left, "pod"), owner)
		}
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("that %s has no pod in namespace %s, live or archived", owner, f.Namespace)
	}
	if c.Last {
		return f.last(owner, pods), nil
	}
	return pods, nil
}

func (c Choice) inThatTime() string {
	if c.Since.IsZero() {
		return ""
	}
	return ", in that time"
}

func (c Choice) withUID(pods []*Pod, owner stamp.Ref) []*Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool {
		return c.UID != "" && pod.UID != c.UID && pod.Owner(owner).UID != c.UID
	})
}

// last keeps the newest run of a scheduler, or else the newest pod.
func (f *Finder) last(owner stamp.Ref, pods []*Pod) []*Pod {
	newest := pods[len(pods)-1]
	rules := f.Client.Rules()
	below := slices.Index(newest.Owners, newest.Owner(owner)) - 1
	if below < 0 || rules.Rule(owner.Kind).IsRun() || !rules.Rule(newest.Owners[below].Kind).IsRun() {
		return []*Pod{newest}
	}
	run := newest.Owners[below]
	return slices.DeleteFunc(pods, func(pod *Pod) bool { return pod.Owner(run) != run })
}
