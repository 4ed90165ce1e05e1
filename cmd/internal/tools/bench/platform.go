package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
	"podlapse.io/podlapse/reaper/archive"
	archivestore "podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/owners"
	"podlapse.io/podlapse/reaper/stamp"
)

// What each team's namespace has. A run is a Job with one pod.
const (
	liveRuns  = 2
	savedRuns = 3
	// tenantTeams are the first namespaces, in which the tenant has rights.
	tenantTeams = 3
)

// platform is a cluster with a namespace for each team, and their archive on a volume.
type platform struct {
	*archiveBench
	spaces []*corev1.Namespace
	// admin and tenant are kubeconfigs with a token.
	admin, tenant string
}

func teamName(i int) string { return fmt.Sprintf("team-%04d", i) }

func (b *bench) withPlatform(ctx context.Context, teams int, run func(*platform) error) error {
	return b.withArchive(ctx, func(a *archiveBench, ctx context.Context) error {
		p := &platform{archiveBench: a, spaces: make([]*corev1.Namespace, teams)}
		begun := time.Now()
		for _, step := range []func(context.Context) error{p.EnableRuns, p.addTeams, p.addUsers, p.addLiveRuns, p.addSavedRuns} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		notef("%d namespaces were filled in %.0f s", teams, time.Since(begun).Seconds())
		// With no restamp loop, the stamps stay as they were stored.
		webhook, err := harness.Start(ctx, p.webhookCommand(p.WebhookConfig, "--runs", "--backfill-interval=0"))
		if err != nil {
			return err
		}
		defer webhook.Kill()
		if err := p.Register(ctx); err != nil {
			return err
		}
		return run(p)
	})
}

func (p *platform) addTeams(ctx context.Context) error {
	return inParallel(len(p.spaces), func(i int) (err error) {
		p.spaces[i], err = p.Client.CoreV1().Namespaces().Create(ctx, harness.Namespace(teamName(i), "true"), metav1.CreateOptions{})
		return err
	})
}

func (p *platform) addUsers(ctx context.Context) (err error) {
	const name = "tenant"
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{"", batchv1.GroupName}, Verbs: []string{"get", "list"},
		Resources: []string{"namespaces", "pods", "pods/log", "events", "jobs", "cronjobs"},
	}}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: teamName(0), Name: name}}
	err = p.Apply(ctx, role, account)
	for i := range tenantTeams {
		err = errors.Join(err, p.Apply(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: teamName(i), Name: name},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: name}},
		}))
	}
	var adminErr, tenantErr error
	p.admin, adminErr = p.adminWithToken(ctx)
	p.tenant, tenantErr = p.ServiceAccountKubeconfig(ctx, account.Namespace, name)
	return errors.Join(err, adminErr, tenantErr)
}

// Live runs have higher numbers than saved ones.
func liveJob(i int) string { return jobName(savedRuns + i) }
func livePod(i int) string { return podName(savedRuns + i) }

// addLiveRuns stores runs that have finished, and are not due.
func (p *platform) addLiveRuns(ctx context.Context) error {
	template, err := p.finishedJob(ctx)
	if err != nil {
		return err
	}
	const delay = 24 * time.Hour
	runs := liveRuns * len(p.spaces)
	owner := func(i int) metav1.OwnerReference {
		job := jobOf(fmt.Sprint(i))
		job.Name = liveJob(i % liveRuns)
		return job
	}
	jobsErr := p.store.add(ctx, harness.Jobs.Resource(), runs, func(i int) (harness.Object, error) {
		job := template.DeepCopy()
		job.Namespace = teamName(i / liveRuns)
		job.Name = owner(i).Name
		job.UID = owner(i).UID
		job.ResourceVersion = ""
		// The template's selector and labels have its own name and UID.
		job.Spec.ManualSelector = new(true)
		return job, stampRun(owners.Job, job, delay)
	})
	podsErr := p.store.add(ctx, corev1.SchemeGroupVersion.WithResource("pods"), runs, func(i int) (harness.Object, error) {
		return clone(p.store.finished, teamName(i/liveRuns), livePod(i%liveRuns), withDelay(delay), owner(i))
	})
	return errors.Join(jobsErr, podsErr, p.store.awaitCache(ctx))
}

// addSavedRuns gives each team's CronJob a run on each of the last days. The newest has failed.
func (p *platform) addSavedRuns(ctx context.Context) error {
	s, err := p.folder(ctx)
	if err != nil {
		return err
	}
	log, packed, err := packedLog(buildLog(smallLog/10) + failedLine + "\n")
	if err != nil {
		return err
	}
	var copies []*archivestore.Copy
	for team, space := range p.spaces {
		for i := range savedRuns {
			age := time.Hour + time.Duration(i)*24*time.Hour + time.Duration(team)*time.Second
			pod := recordOf(space, i, time.Now().Add(-age), log)
			pod.Owners[1] = stamp.Ref{Kind: owners.CronJob, Name: teamCronJob}
			for _, record := range []*archive.Record{pod, jobRecordOf(pod)} {
				c, err := filling{}.putCopy(ctx, s, record, packed)
				if err != nil {
					return err
				}
				copies = append(copies, c)
			}
		}
	}
	return cmp.Or(s.Index(ctx, copies...), p.fold(ctx))
}

const (
	teamCronJob = "nightly"
	failedLine  = "2030-01-31T12:00:00.000000000Z error: no-such-table"
)
