// Command podlapse-archiver saves pods' logs before they go, and serves them. It
// is a program of its own so that podlapse links no storage driver.
package main

import (
	"os"

	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"

	// The image has no CA certificates, and the clouds need them.
	_ "golang.org/x/crypto/x509roots/fallback"

	"podlapse.io/podlapse/cmd/internal/cli"
	"podlapse.io/podlapse/cmd/internal/command/archiver"
)

func main() {
	os.Exit(cli.ArchiverMain(cli.SignalContext(), os.Args, os.Stdout, os.Stderr, archiver.NewCommand()))
}
