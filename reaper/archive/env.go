package archive

// EnvDigests stand for a pod's literal env values, which are not stored. They are served to no one.
type EnvDigests struct {
	// Key names the one that they were made with. Those of two keys cannot be compared.
	Key string `json:"key"`
	// Values has them by "CONTAINER/VARIABLE".
	Values map[string]string `json:"values"`
}
