package result

// A Grouping is the fits to groups of runs that were each fitted by themselves.
type Grouping struct {
	Groups     map[string]*Estimator `json:"groups,omitempty"`
	GroupOrder []string              `json:"group_order,omitempty"`
	// GroupsDiffer says that some figure differs between two groups, beyond its errors. It is nil if there are no groups.
	GroupsDiffer *bool `json:"groups_differ,omitempty"`
	// OddGroup names the one that lies much further from the others than they do from each other, if there is one.
	OddGroup string `json:"odd_group,omitempty"`
}
