package flags

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"podlapse.io/podlapse/cmd/internal/exit"
	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/api"
	"podlapse.io/podlapse/reaper/archive/failing"
	"podlapse.io/podlapse/reaper/stamp"
)

// Traits is --signature, --node and --ended-by.
type Traits struct {
	signature, node string
	endedBy         []string
}

// Bind adds all three.
func (f *Traits) Bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.signature, "signature", "", `Only the failures with this signature, which "report --by signature" lists`)
	cmd.Flags().StringVar(&f.node, "node", "", "Only what ran on this node")
	cmd.Flags().StringSliceVar(&f.endedBy, "ended-by", nil, "Only what was ended by this: "+enderChoices()+"; several with commas")
	Complete(cmd, "signature", cobra.NoFileCompletions)
	Complete(cmd, "node", cobra.NoFileCompletions)
	Complete(cmd, "ended-by", cobra.FixedCompletions(enderNames(), cobra.ShellCompDirectiveNoFileComp))
}

// Parse also takes a signature or a node as "report -o name" prints it. It refuses an empty value, which would select everything.
func (f *Traits) Parse(cmd *cobra.Command) (api.Traits, error) {
	traits := api.Traits{
		Signature: strings.TrimPrefix(plain(f.signature), "signature/"),
		Node:      strings.TrimPrefix(plain(f.node), "node/"),
	}
	isGiven := cmd.Flags().Changed
	switch {
	case isGiven("signature") && !isSignature(traits.Signature):
		const advice = `one has %d hexadecimal digits, and "podlapse report --by signature" lists them`
		return traits, exit.Usagef("--signature: %s is not a signature; "+advice, stamp.Quote(f.signature), failing.SignatureLength)
	case isGiven("node") && len(validation.IsDNS1123Subdomain(traits.Node)) > 0:
		return traits, exit.Usagef(`--node: %s is not a node's name; "podlapse report --by node" lists them`, stamp.Quote(f.node))
	case isGiven("ended-by") && len(f.endedBy) == 0:
		return traits, exit.Usagef("--ended-by is empty; use %s", enderChoices())
	}
	for _, typed := range f.endedBy {
		by := archive.EndedBy(plain(typed))
		if !slices.Contains(archive.Enders(), by) {
			return traits, exit.Usagef("--ended-by: %s is not what ends a pod; use %s", stamp.Quote(typed), enderChoices())
		}
		traits.EndedBy = append(traits.EndedBy, by)
	}
	return traits, nil
}

func plain(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func isSignature(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && len(text) == failing.SignatureLength
}

func enderNames() (names []string) {
	for _, by := range archive.Enders() {
		names = append(names, string(by))
	}
	return names
}

func enderChoices() string {
	names := enderNames()
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
