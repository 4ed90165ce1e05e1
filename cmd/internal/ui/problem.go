package ui

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"podlapse.io/podlapse/cmd/internal/inspect/evaluate"
	"podlapse.io/podlapse/cmd/internal/inspect/finder"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/api/client"
	"podlapse.io/podlapse/reaper/kube"
)

// problem is a page, or a part of one, that could not be made.
type problem struct {
	status                int
	Title, Detail, Advice string
	Command               string
	// Calm is for what is no fault.
	Calm bool
}

func (p *problem) frame() frame { return frame{template: "problem", status: p.status, Title: p.Title} }

var locked = &problem{
	status: http.StatusUnauthorized, Title: "Open the link from your terminal first", Calm: true,
	Advice: `"podlapse ui" prints a new link each time it starts. Once this browser has opened that, this address works too.`,
}

// mistakeError is one in an address.
type mistakeError struct{ error }

func mistakef(format string, args ...any) error { return mistakeError{fmt.Errorf(format, args...)} }

var errNoSuchPage = fmt.Errorf("%w such page", finder.ErrNotFound)

// problemOf is nil for no error. Of an error with several causes, it names the one that hides the most.
func (v *visit) problemOf(err error) *problem {
	if err == nil {
		return nil
	}
	p := &problem{Detail: err.Error()}
	say := func(status int, title, advice string) *problem {
		p.status = status
		p.Title = title
		p.Advice = advice
		return p
	}
	var refused int
	if refusal, ok := errors.AsType[*api.RefusalError](err); ok {
		refused = refusal.Code
	}
	switch {
	case errors.As(err, new(mistakeError)), refused == http.StatusBadRequest, refused == http.StatusRequestURITooLong:
		return say(http.StatusBadRequest, "This request is not valid", "")
	case refused == http.StatusUnauthorized && v.Cluster == nil:
		p.Detail = ""
		return say(http.StatusUnauthorized, "You are not signed in",
			`These pages take a bearer token that the API server knows. Open them through your OAuth proxy, or run "kubectl podlapse ui".`)
	case refused == http.StatusUnauthorized, kube.Unauthenticated(err):
		return say(http.StatusUnauthorized, "The cluster does not accept your credentials", "Sign in again, and then start the page again.")
	case refused == http.StatusForbidden, kube.Classify(err) == kube.Forbidden, errors.Is(err, evaluate.ErrNamespaceUnread):
		return say(http.StatusForbidden, "You may not read this", "This page has your own rights. The role view in the namespace is enough.")
	case errors.Is(err, finder.ErrNode):
		return say(http.StatusBadGateway, "Its node does not answer", "The API server does, so the fault is with the node or the way to it.")
	case refused == http.StatusUnprocessableEntity:
		return say(http.StatusUnprocessableEntity, "Its copy in the archive is damaged", "Reloading will not mend that.")
	case errors.Is(err, finder.ErrNotFound) && v.Cluster == nil:
		return say(http.StatusNotFound, "The archive has nothing of this name",
			`These pages show only what has ended and been saved. "kubectl podlapse ui" also shows what is still running.`)
	case errors.Is(err, finder.ErrNotFound):
		return say(http.StatusNotFound, "Nothing has this name", "It never existed, was not saved, or is older than the archive's retention.")
	case finder.IsOff(err) && !errors.Is(err, finder.ErrUnread):
		p.Calm = true
		return say(http.StatusNotFound, "There is no archive", "Without one, only the pods and runs that are still in the cluster can be shown.")
	case errors.Is(err, client.ErrUnreached), errors.Is(err, client.ErrNotReady), refused != 0:
		p.Command = v.command("status")
		return say(http.StatusBadGateway, "The archive cannot be read now", "Reload in a moment. This command checks the archiver:")
	case errors.As(err, new(*url.Error)):
		return say(http.StatusBadGateway, "The API server does not answer", "Check your network or VPN, and reload. Nothing has to be restarted.")
	}
	return say(http.StatusBadGateway, "This could not be read", "Reload in a moment.")
}
