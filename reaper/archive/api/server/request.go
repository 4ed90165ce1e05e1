package server

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/store"
	"podlapse.io/podlapse/reaper/kube"
)

const maxQueryBytes = 8 << 10

// request is a caller who has been authenticated, and whose names are fit for keys.
type request struct {
	*Config
	*http.Request
	user      user.Info
	namespace string
	query     store.Query
}

func (r *request) accept() error {
	if len(r.URL.RawQuery) > maxQueryBytes {
		return httpError{http.StatusRequestURITooLong, "the query is over the limit of 8 KiB"}
	}
	if err := r.authenticate(); err != nil {
		return err
	}
	if r.Header.Get("Impersonate-User") != "" {
		return httpError{http.StatusForbidden, "the archive cannot be read as another user; leave out --as"}
	}
	return r.parse()
}

const unknownCredentials = "the API server does not know these credentials. If kubectl works with them, then a proxy such as " +
	"Rancher or Teleport signs you in, and only it knows them; use a kubeconfig that reaches the API server directly"

func (r *request) authenticate() error {
	caller, ok, err := r.Authenticator.AuthenticateRequest(r.Request)
	switch {
	case ok:
		r.user = caller.User
		return nil
	case kube.ReviewFailed(err):
		r.Log.Warn("could not have a reader's token reviewed", "error", err)
		return httpError{http.StatusServiceUnavailable, "the archiver could not ask the API server who you are; its log says why"}
	}
	return httpError{http.StatusUnauthorized, unknownCredentials}
}

func invalid(what string) error { return httpError{http.StatusBadRequest, what + " is not valid"} }

func (r *request) parse() (err error) {
	values, q := r.URL.Query(), &r.query
	r.namespace = r.PathValue("namespace")
	q.Name = cmp.Or(r.PathValue("name"), values.Get("name"))
	q.UID = types.UID(cmp.Or(r.PathValue("uid"), values.Get("uid")))
	q.Outcomes = strings.FieldsFunc(strings.ToLower(values.Get("outcome")), func(r rune) bool { return r == ',' })
	kind := strings.ToLower(cmp.Or(r.PathValue("kind"), values.Get("kind")))
	q.OwnerKind, q.OwnerName, _ = strings.Cut(strings.ToLower(values.Get("owner")), "/")
	for _, name := range []string{r.namespace, q.Name, string(q.UID), q.OwnerKind, q.OwnerName, kind, r.PathValue("container")} {
		if name != "" && !archive.ValidName(name) {
			return invalid("a name")
		}
	}
	ofRuns := r.PathValue("kind") != "" || strings.HasSuffix(r.Pattern, "/runs")
	if (q.OwnerKind == "") != (q.OwnerName == "") || (kind != "") != (ofRuns && q.Name != "") {
		return invalid("a name")
	}
	if kind != "" {
		q.Name = kind + "/" + q.Name
	}
	q.Selector, err = labels.Parse(values.Get("labelSelector"))
	if err != nil {
		return invalid("labelSelector")
	}
	q.Since, err = time.Parse(time.RFC3339, cmp.Or(values.Get("since"), "1970-01-01T00:00:00Z"))
	if err != nil {
		return invalid("since")
	}
	if values.Has("until") {
		q.Until, err = time.Parse(time.RFC3339, values.Get("until"))
		if err != nil {
			return invalid("until")
		}
	}
	usual, most := 500, store.MaxItems
	if strings.HasSuffix(r.Pattern, "/grep") {
		usual = math.MaxInt32
		most = usual
	}
	q.Limit, err = r.number("limit", usual, 1, most)
	return err
}

func (r *request) number(parameter string, usual, least, most int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(r.URL.Query().Get(parameter), strconv.Itoa(usual)))
	if err != nil || n < least || n > most {
		return 0, invalid(fmt.Sprintf("%s, which may be %d to %d,", parameter, least, most))
	}
	return n, nil
}
