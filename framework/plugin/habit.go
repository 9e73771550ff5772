package plugin

// A Habit is what the agent itself did, which a report sets beside the fitted policy.
type Habit struct {
	// These count how often each pair was taken: in the first fifth of each run, in the last fifth, and in all.
	Early []float64 `json:"early"`
	Late  []float64 `json:"late"`
	All   []float64 `json:"all"`
	// Ended is the share of the late episodes that came to their own end.
	Ended float64 `json:"ended"`
}
