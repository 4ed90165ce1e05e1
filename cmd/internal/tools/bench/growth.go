package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"podlapse.io/podlapse/cmd/internal/testenv/harness"
)

const (
	fewTeams  = 200
	manyTeams = 2000
	// growthRounds keeps the scenario within a few minutes.
	growthRounds = 3
)

// asker puts one question to a platform, and checks the answer.
type asker func(*platform, ask) error

// growth has the same platform at two sizes.
type growth struct {
	*bench
	few, many *platform
}

// namespaces times every reading command and page on 2,000 namespaces, beside 200. Each size has its own control plane.
func (b *bench) namespaces(ctx context.Context) error {
	return b.withPlatform(ctx, fewTeams, func(few *platform) error {
		return onNewPlane(ctx, b.options, b.report, func(other *bench, ctx context.Context) error {
			return other.withPlatform(ctx, manyTeams, func(many *platform) error {
				return (&growth{b, few, many}).measure(ctx)
			})
		})
	})
}

func (g *growth) measure(ctx context.Context) error {
	var firsts []float64
	for _, p := range []*platform{g.few, g.many} {
		archiver, err := harness.Start(ctx, p.archiverCommand("--retention=never"))
		if err != nil {
			return err
		}
		defer archiver.Stop()
		// The archiver has yet to write the ledgers, look for what has expired, and sweep.
		first, err := timing(p, withArchiver(admin), archiveAsksOfAll[0])()
		if err := errors.Join(err, awaitIdle(ctx, archiver)); err != nil {
			return err
		}
		firsts = append(firsts, first)
	}
	notef("the first report -A of an archiver that has just started: %.2f s and %.2f s", firsts[0], firsts[1])
	g.report.atMost("namespaces: the first report -A, 2,000 / 200", firsts[1]/firsts[0], manyTeams/fewTeams)
	adminsAsks := slices.Concat(statusAsks, archiveAsksOfAll, archiveAsksOfOne)
	return errors.Join(
		g.compare(ctx, "", withArchiver(admin), adminsAsks...),
		g.compare(ctx, "", onCluster, clusterAsks...),
		g.compare(ctx, "a tenant's ", withArchiver(tenant), slices.Concat(archiveAsksOfAll, archiveAsksOfOne)...),
		g.comparePages(ctx, "the page ", admin, pageAsks...),
		g.comparePages(ctx, "a tenant's page ", tenant, pageAsks[:2]...),
		g.compare(ctx, "the archiver's page ", archiversPage(admin), pageAsks...),
		g.compare(ctx, "a tenant's archiver's page ", archiversPage(tenant), pageAsks[:2]...))
}

func timing(p *platform, put asker, a ask) func() (float64, error) {
	return func() (float64, error) {
		begun := time.Now()
		err := put(p, a)
		if err != nil {
			err = fmt.Errorf("%s, on %d namespaces: %w", a.what, len(p.spaces), err)
		}
		return time.Since(begun).Seconds(), err
	}
}

// compare goes on past a wrong answer.
func (g *growth) compare(ctx context.Context, prefix string, put asker, asks ...ask) (wrong error) {
	rounds := min(g.rounds, growthRounds)
	for _, a := range asks {
		before, beforeErr := g.many.requestsSoFar(ctx)
		took, err := alternate(rounds, timing(g.few, put, a), timing(g.many, put, a))
		after, afterErr := g.many.requestsSoFar(ctx)
		if err := errors.Join(err, beforeErr, afterErr); err != nil {
			wrong = errors.Join(wrong, fmt.Errorf("%s%w", prefix, err))
			continue
		}
		notef("%6.2f s %6.2f s %6d requests  %s%s", median(took[0]), median(took[1]), (after-before)/rounds, prefix, a.what)
		g.report.atMost(fmt.Sprintf("namespaces: %s%s, 2,000 / 200", prefix, a.what), medianRatio(took[1], took[0]), manyTeams/fewTeams)
	}
	return wrong
}

// requestsSoFar counts all that the API server has answered, the archiver's and a few of its own included.
func (p *platform) requestsSoFar(ctx context.Context) (total int, _ error) {
	metrics, err := p.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, "apiserver_request_total{") {
			n, parseErr := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			err = errors.Join(err, parseErr)
			total += int(n)
		}
	}
	return total, err
}

// user has a kubeconfig with a token, and may read the first of the teams' namespaces.
type user struct {
	kubeconfig string
	teams      int
}

// role picks one of a platform's users.
type role func(*platform) user

func admin(p *platform) user  { return user{p.admin, len(p.spaces)} }
func tenant(p *platform) user { return user{p.tenant, tenantTeams} }

func withArchiver(who role) asker {
	return func(p *platform, a ask) error {
		return p.answer(a, who(p), p.rig.ReaderArgs(strings.Fields(a.what)...))
	}
}

func onCluster(p *platform, a ask) error { return p.answer(a, admin(p), strings.Fields(a.what)) }

func (p *platform) answer(a ask, who user, args []string) error {
	result := harness.Run(p.command(who.kubeconfig, args...))
	if result.Code != 0 {
		return fmt.Errorf("it exited with %d: %.1000s\n%.1000s", result.Code, result.Stdout, result.Stderr)
	}
	return a.check(result.Stdout+result.Stderr, who.teams)
}

// comparePages is for those of "podlapse ui".
func (g *growth) comparePages(ctx context.Context, prefix string, who role, asks ...ask) (err error) {
	bases, clients := map[*platform]string{}, map[*platform]*http.Client{}
	for _, p := range []*platform{g.few, g.many} {
		served, startErr := harness.StartPage(p.command(who(p).kubeconfig, p.rig.ReaderArgs("ui", "--port=0", "-n", teamName(0))...))
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, served.Stop()) }()
		bases[p] = served.Base
		clients[p], err = served.Client()
		if err != nil {
			return err
		}
	}
	open := func(p *platform, a ask) error { return openPage(clients[p], bases[p], a, who(p).teams) }
	return g.compare(ctx, prefix, open, asks...)
}

func archiversPage(who role) asker {
	return func(p *platform, a ask) error {
		user, err := clientcmd.BuildConfigFromFlags("", who(p).kubeconfig)
		if err != nil {
			return err
		}
		trust := rest.TLSClientConfig{CAFile: p.rig.CAFile()}
		client, err := rest.HTTPClientFor(&rest.Config{BearerToken: user.BearerToken, TLSClientConfig: trust})
		if err != nil {
			return err
		}
		return openPage(client, "https://"+p.rig.Address, a, who(p).teams)
	}
}

func openPage(client *http.Client, base string, a ask, teams int) error {
	response, err := client.Get(base + a.what)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	return errors.Join(err, a.check(string(page), teams))
}
