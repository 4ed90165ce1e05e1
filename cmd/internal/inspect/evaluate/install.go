package evaluate

import "podlapse.io/podlapse/webhook/policy"

// installResolver implements Source. It reads the install's settings once.
func (c *Cluster) installResolver() *policy.Resolver {
	if c.resolver != nil {
		return c.resolver
	}
	install := c.client.Install()
	// With runs off, a hold on one would make the settings invalid, which the webhook is left to find.
	c.resolver, _ = policy.NewResolver(c.client.Rules(), install.Defaults, true) // The command has checked the settings.
	if c.resolver != nil && install.Profiles != nil {
		c.resolver, _ = c.resolver.WithProfiles(install.Profiles)
	}
	return c.resolver
}

// installResolver implements Source.
func (f *Files) installResolver() *policy.Resolver { return f.Resolver }
