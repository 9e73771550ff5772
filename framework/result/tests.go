package result

// A Test is one check that an estimator made of its model.
type Test struct {
	Name   string `json:"name"`
	Status string `json:"status"` // "passed", "failed" or "not made"
	Text   string `json:"text"`
}
