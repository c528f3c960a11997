package backend

// ProviderVariables returns Profile.Provider for a CLI, or nil for one that takes any provider's.
func ProviderVariables(cli CLI) []string {
	if b, err := For(cli); err == nil {
		return b.Profile().Provider
	}
	return nil
}

// AllProviderVariables returns those of every CLI.
func AllProviderVariables() (prefixes []string) {
	for _, b := range Batchers() {
		prefixes = append(prefixes, b.Profile().Provider...)
	}
	return prefixes
}
