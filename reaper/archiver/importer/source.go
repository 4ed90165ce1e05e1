package importer

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"

	"podlapse.io/podlapse/reaper/archive/store/bucket"
)

// Source is a place that has an archive of either format.
type Source struct {
	// Name is its URL without the options, which may hold secrets. It is empty for the place whose format 1 is moved.
	Name   string
	Bucket bucket.Bucket
	// Fault is why there is no Bucket.
	Fault error
	// IsOwnPlace says that it is the archive's, of which it then stands for the folders that may be another cluster's.
	IsOwnPlace bool
}

// OpenSource takes its URL, and the archive's. One that cannot be opened has a Fault, since that is no reason to stop saving.
func OpenSource(ctx context.Context, address, own string) Source {
	u, err := url.Parse(address)
	if err != nil {
		return Source{Name: "--import-from", Fault: errors.New("it is no URL")}
	}
	source := Source{Name: nameOf(u)}
	if ownURL, err := url.Parse(own); err == nil {
		source.IsOwnPlace = placeOf(u) == placeOf(ownURL)
	}
	if u.Scheme == "file" && u.Host == "" {
		// Opening would make the folder, and a typing error would pass for an import that is done.
		_, source.Fault = os.Stat(u.Path)
	}
	if source.Fault != nil {
		return source
	}
	source.Bucket, err = bucket.Open(ctx, address)
	if err != nil {
		source.Fault = errors.New(withoutSecrets(err.Error(), u))
	}
	return source
}

func nameOf(u *url.URL) string {
	name := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/")}
	if prefix := u.Query().Get("prefix"); prefix != "" {
		name.RawQuery = "prefix=" + prefix
	}
	return name.String()
}

// placeOf is the same for two URLs that lead to the same keys.
func placeOf(u *url.URL) [5]string {
	query := u.Query()
	prefix := strings.TrimPrefix(strings.Trim(u.Path, "/")+"/", "/") + query.Get("prefix")
	return [5]string{u.Scheme, u.Host, prefix, query.Get("endpoint"), query.Get("storage_account")}
}

// withoutSecrets is for the errors of the drivers, which quote the URL.
func withoutSecrets(text string, u *url.URL) string {
	query := u.Query()
	query.Del("prefix")
	for _, secret := range []string{"?" + query.Encode(), query.Encode(), u.User.String() + "@"} {
		if len(secret) > 1 {
			text = strings.ReplaceAll(text, secret, "")
		}
	}
	return text
}
