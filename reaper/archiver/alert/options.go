package alert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
)

// Options say where alerts go, and what they have.
type Options struct {
	// Alertmanagers each get every alert.
	Alertmanagers []*url.URL
	// TokenFile and CAFile may be empty. They are read for each request, since a Secret can change.
	TokenFile, CAFile string
	Labels            Labels
	// Describe returns the annotations of the alert on a run that has been diagnosed.
	Describe func(ctx context.Context, from api.Reader, run *archive.Record) map[string]string
}

// The annotations that this package knows.
const (
	// Summary is the one that a resolved alert keeps, so it quotes nothing that could be erased.
	Summary = "summary"
	// Link is also the alert's generatorURL.
	Link = "link"
	// clusterAnnotation has the archive's identity, by which a replica knows the alerts of the one before it.
	clusterAnnotation = "archive"
)

// Name is that of every alert.
const Name = "PodlapseRunFailed"

// The labels that every alert has.
const (
	nameLabel      = "alertname"
	namespaceLabel = "namespace"
	workloadLabel  = "workload"
	signatureLabel = "signature"
)

// Labels are those that users add to every alert.
type Labels struct {
	fixed map[string]string
	// ofNamespace has the alert's label for each key of a namespace's.
	ofNamespace map[string]string
}

var (
	labelName      = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	notInLabelName = regexp.MustCompile(`[^a-zA-Z0-9_]`)
)

// AddFixed takes NAME=VALUE.
func (l *Labels) AddFixed(assignment string) error {
	name, value, _ := strings.Cut(assignment, "=")
	name = strings.TrimSpace(name)
	value = strings.TrimSpace(strings.ToValidUTF8(value, "?"))
	if !labelName.MatchString(name) || value == "" {
		return fmt.Errorf("%q is not NAME=VALUE, with a name of letters, digits and underscores", assignment)
	}
	if err := l.checkUnused(name); err != nil {
		return err
	}
	if l.fixed == nil {
		l.fixed = map[string]string{}
	}
	l.fixed[name] = value
	return nil
}

// AddOfNamespace takes the key of a namespace's label. The alert's label has an underscore for each character that Prometheus refuses.
func (l *Labels) AddOfNamespace(key string) error {
	key = strings.TrimSpace(key)
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q cannot be the key of a label", key)
	}
	if l.ofNamespace[key] != "" {
		return nil
	}
	name := notInLabelName.ReplaceAllLiteralString(key, "_")
	if !labelName.MatchString(name) {
		name = "_" + name
	}
	if err := l.checkUnused(name); err != nil {
		return err
	}
	if l.ofNamespace == nil {
		l.ofNamespace = map[string]string{}
	}
	l.ofNamespace[key] = name
	return nil
}

func (l *Labels) checkUnused(name string) error {
	isUsed := l.fixed[name] != "" || slices.Contains([]string{nameLabel, namespaceLabel, workloadLabel, signatureLabel}, name)
	for _, other := range l.ofNamespace {
		isUsed = isUsed || other == name
	}
	if isUsed {
		return fmt.Errorf("the alert already has a label %s", name)
	}
	return nil
}

// of returns the labels of all of one namespace's alerts. Alertmanager takes an empty label for none.
func (l *Labels) of(namespace string, itsLabels map[string]string) map[string]string {
	labels := map[string]string{nameLabel: Name, namespaceLabel: namespace}
	maps.Copy(labels, l.fixed)
	for key, name := range l.ofNamespace {
		if itsLabels[key] != "" {
			labels[name] = itsLabels[key]
		}
	}
	return labels
}

// ParseURL takes the root of a web server. Its errors do not repeat the text, which may have a password.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil:
		return nil, errors.New("it is not a URL; write http://HOST:PORT or https://HOST:PORT")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("it must start with http:// or https://")
	case parsed.Hostname() == "":
		return nil, errors.New("it has no host")
	case parsed.RawQuery != "":
		return nil, errors.New("it may have a path, but nothing after a question mark")
	}
	if parsed.Port() != "" {
		port, _ := strconv.Atoi(parsed.Port()) // It has only digits, and too many give a number that is refused too.
		if len(validation.IsValidPortNum(port)) > 0 {
			return nil, errors.New("its port must be from 1 to 65535")
		}
	}
	return &url.URL{Scheme: parsed.Scheme, User: parsed.User, Host: parsed.Host, Path: strings.TrimRight(parsed.Path, "/")}, nil
}

// apiPath is how the URL of Alertmanager's API ends, which people give in place of its root.
var apiPath = regexp.MustCompile(`/api/v[12](/alerts)?$`)

// AddAlertmanager passes over an address that it has.
func (o *Options) AddAlertmanager(address string) error {
	root, err := ParseURL(address)
	if err != nil {
		return err
	}
	root.Path = apiPath.ReplaceAllLiteralString(root.Path, "")
	isKnown := slices.ContainsFunc(o.Alertmanagers, func(other *url.URL) bool { return shown(other) == shown(root) })
	if !isKnown {
		o.Alertmanagers = append(o.Alertmanagers, root)
	}
	return nil
}

// shown leaves out the user and the password.
func shown(address *url.URL) string {
	bare := *address
	bare.User = nil
	return bare.String()
}
