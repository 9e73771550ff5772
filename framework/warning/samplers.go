package warning

// samplers returns the warnings about a sampler and its draws.
func samplers() []Kind {
	return []Kind{
		{"thrown", "over 10% of `psgld`'s chains end where π is under a thousandth of what it was at their start"},
		{"frozen", "over half of the chains moved less than a tenth of the draws' sd; if π is 0 at every chain, the " +
			"sampler and its stream stop early, at a step that depends on the batches"},
		{"barely-moved", "over 5% of the chains moved less than a tenth of the draws' sd"},
		{"unsettled", "the start still shows in the run's second half, as when a mean or sd still changes"},
		{"diverged", "a mean or sd exploded in the run's second half"},
		{"unmixed", "chains seldom cross between wells, so the wells' depths are not given"},
		{"lagging", "the draws have not caught up with a cost that moves"},
		{"undefined", "draws lie where J is undefined"},
		{"outside-restart", "`psgld`'s draws lie where π is 0"},
		{"short-stream", "the learner ended its stream before a sampler's last step"},
		{"few-chains", "there are under 30 draws to score"},
		{"off-target", "W2, or one coordinate's, is well above its floor, and nothing else explains it"},
		{"out-of-reach", "most steps had no observation in reach; for `psgld`, a chain met fewer than 30"},
		{"many-coordinates", "`multikernel` has too many coordinates for any observation to lie near a chain"},
		{"no-evidence", "the draws reach beyond the data: over 25% have no observation near, or they press on the edge" +
			" of a fit's support"},
		{"as-printed", "`psgld` uses the paper's sign"},
		{"forecast", "`psgld` departs from its forecast"},
		{"no-reference", "the true law could not be found, or has no finite variance"},
		{"rough-reference", "the chains that drew from the true law did not mix"},
		{"few-particles", "a killed diffusion's weights collapse"},
		{"lambda0", "a killed diffusion's λ₀ misses the reference's"},
		{"rare-survivors", "a killed diffusion's λ₀ misses that of particles without drift in its best well"},
		{"lambda0-withheld", "λ₀'s error is over a fifth of it"},
		{"rough-cost", "J has a kink, which a killing rate that is derived from it misses"},
		{"failed-bounds", "a subsampled killing rate passed its bound often enough to bias the draws"},
	}
}
