package result

// MDP is the cost C(s,a), recovered from the stream and the dynamics.
type MDP struct {
	States        []string   `json:"states"`
	Actions       []string   `json:"actions"`
	Advantages    [][]Number `json:"advantages"` // under the uniform policy; null if undetermined
	AdvantagesSE  [][]Number `json:"advantages_se"`
	WeightDecay   Number     `json:"weight_decay"`
	WeightDecaySE Number     `json:"weight_decay_se"`
	Policy        []string   `json:"policy"` // the optimal action in each state; empty where the data do not tell
	// Best lists, for each state, that action and all that the data cannot tell from it.
	Best [][]string `json:"best"`
	// Uncertain marks the states whose best action rests on noise, and ToSettle is about how many more observations that takes.
	Uncertain []bool `json:"uncertain"`
	ToSettle  Number `json:"to_settle,omitempty"`
	// Costs is the fitted C(s,a), under which Policy is the best. Any potential shaping of it fits as well.
	// Of episodes, it is shaped so that each best action costs 0.
	Costs [][]Number `json:"costs,omitempty"`
	// Losses is how much more each action costs in the long run than its state's best, if later actions are the best.
	// One that is only known to be bad has no error, and a 95% lower bound instead.
	Losses        [][]Number `json:"losses,omitempty"`
	LossesSE      [][]Number `json:"losses_se,omitempty"`
	LossesAtLeast [][]Number `json:"losses_at_least,omitempty"`
	// Available is [state][action]. It is absent if every state offers every action.
	Available [][]bool `json:"available,omitempty"`

	Constraints map[string]Constraint `json:"constraints,omitempty"`
	// Optima are the linear programme's optimum and some policies to compare with it, if there are constraints.
	Optima []Spending `json:"optima,omitempty"`

	// ScaleUnknown says that the advantages are those of the cost times some positive number.
	ScaleUnknown bool          `json:"scale_unknown,omitempty"`
	Check        *LearnerCheck `json:"check,omitempty"`
	// Learner is the model of the agent that the episodes chose: "reinforce" or "improving".
	Learner string `json:"learner,omitempty"`
	Habit   *Habit `json:"habit,omitempty"`

	Observations int    `json:"observations"`
	Note         string `json:"note,omitempty"`

	// Without the true costs, these are null.
	TrueAdvantages [][]Number `json:"true_advantages"`
	RelativeError  Number     `json:"relative_error"`
	Correlation    Number     `json:"correlation"` // of the fitted advantages with the true ones
	// Scale is the factor that takes the true advantages nearest to the fitted ones, if their scale is unknown.
	Scale         Number `json:"scale,omitempty"`
	Regret        Number `json:"regret"`
	UniformRegret Number `json:"uniform_regret"`
	// Covered is the share of the advantages' 95% intervals that hold, and LossesCovered that of the losses' intervals and bounds.
	Covered       Number `json:"covered,omitempty"`
	LossesCovered Number `json:"losses_covered,omitempty"`
}

// A Habit is what the agent itself came to do: the baseline for the fitted policy.
type Habit struct {
	Policy []string `json:"policy"` // each state's commonest action in the last fifth of the runs
	Time   []Number `json:"time"`   // each state's share of all the moves
	Open   Number   `json:"open"`   // the share of them in states whose best action rests on noise
	// Departures are the states where the fitted policy does otherwise, the most visited first.
	Departures []Departure `json:"departures"`
	// Ended is the share of the late episodes that came to their own end. PolicyEnds says whether the fitted policy ever does.
	Ended      Number `json:"ended"`
	PolicyEnds bool   `json:"policy_ends"`
	Regret     Number `json:"regret"` // null without the true costs
}

// A Departure is a state where the fitted policy is not the agent's habit.
type Departure struct {
	State int  `json:"state"` // its place in the states
	Clear bool `json:"clear"` // the habit's loss is beyond noise
	// Early and Late are the fitted action's share of the state's visits, in the first and the last fifth of the runs.
	Early Number `json:"early"`
	Late  Number `json:"late"`
}

// A LearnerCheck says how well a fit to the early episodes predicts the actions of the later ones.
// Its figures are log-likelihoods, less that of a policy that wanders and knows no cost.
type LearnerCheck struct {
	Episodes int    `json:"episodes"` // that were held out
	Exact    Number `json:"exact"`    // of a learner that follows the model exactly
	Noisy    Number `json:"noisy"`    // of one that follows it with some noise
}

// A Constraint is what the stream shows of one candidate. What it does not show is null.
type Constraint struct {
	Active    bool   `json:"active"` // the learner pays a penalty for it
	Budget    Number `json:"budget"`
	BudgetSE  Number `json:"budget_se"`
	Penalty   Number `json:"penalty"`
	PenaltySE Number `json:"penalty_se"`
	// Least and Most are the range of what the observed policies spent of it.
	Least Number `json:"least"`
	Most  Number `json:"most"`
}

// Spending is what a policy spends, as expected discounted sums.
type Spending struct {
	Policy      string            `json:"policy"` // a few words that say which
	Cost        Number            `json:"cost"`   // null unless the true cost is known
	Constraints map[string]Number `json:"constraints"`
}
