package scenarios

import "github.com/qsim-project/qsim/framework/plugin"

// The limits on a scenario. Those on single keys are in their ranges below.
const (
	format         = 1
	maxBytes       = 4 << 20
	maxKeys        = 10_000
	maxNesting     = 16
	maxSamplers    = 64 // and as many estimators
	maxDataCells   = 5e7
	maxStates      = 1000
	maxTransitions = 2e7
	maxNumbers     = 1 << 26 // in one sampler's state, or in one step of the stream
	maxMemory      = 16 << 30
)

// keys describes the fixed keys of each table. A key without a type is read by code of its own.
var keys = map[string][]plugin.Option{
	"": {
		{Name: "format", Type: "int", Default: 1.0, Range: "[1, inf)", Help: "The version of this format."},
		{Name: "title", Type: "string", Help: "The report's heading. By default the file's name."},
		{Name: "seed", Type: "int", Default: 1.0, Range: "[0, inf)", Help: "Fixes every random draw."},
		{Name: "params"}, {Name: "data"}, {Name: "problem"}, {Name: "restart"}, {Name: "learner"},
		{Name: "sampler"}, {Name: "estimator"}, {Name: "theorem"}, {Name: "expect"}, {Name: "sweep"},
	},
	"problem": {
		{
			Name:  "dim",
			Type:  "int",
			Range: "[1, 10000]",
			Help:  "N, the number of coordinates. By default the learner's, or the least that the formulas allow.",
		},
		{
			Name:  "beta",
			Type:  "number",
			Range: "(0, inf)",
			Help:  "β, the inverse temperature, or a formula in t. By default 1 where J is known, and otherwise chosen to keep the draws inside the data.",
		},
		{Name: "J", Type: "formula", Help: "The cost, in x."},
		{Name: "reference", Type: "file", Help: "Draws to score against, in place of qsim's own reference law."},
		{Name: "A", Type: "formula", Help: "A killed diffusion's drift is ∇A. By default 0."},
		{Name: "kappa", Type: "formula", Help: "The killing rate. By default it is derived from J and A."},
		{Name: "domain", Type: "formula", Help: "Inequalities joined by &&. The diffusion dies where one fails."},
		{Name: "mdp"},
	},
	"problem.mdp": {
		{Name: "table", Type: "file", Help: "Rows of state, action, next_state, probability, and any cost or reward."},
		{Name: "states", Type: "strings", Help: "The states' names, in order."},
		{Name: "actions", Type: "strings", Help: "The actions' names, in order."},
		{Name: "transitions", Help: "In place of a table: [state][action] is the law of the next state."},
		{Name: "cost", Help: "In place of a table: C, as [state][action]. Without costs, nothing is scored."},
		{Name: "reward", Help: "In place of cost: its negative."},
		{Name: "start", Help: "The first state's law, one state's name, or a file with the columns state and probability. By default uniform."},
		{Name: "positions", Help: "Where the report draws each state: a table of STATE = [x, y], or one [x, y] for each state in order."},
		{Name: "discount", Type: "number", Default: 0.9, Range: "[0, 1)", Help: "The discount on each step."},
		{
			Name:    "weight_decay",
			Type:    "number",
			Default: 0.0,
			Range:   "[0, inf)",
			Help:    "λ in J = discounted cost + λ‖θ‖²/2. Samplers need it above 0.",
		},
		{Name: "constraint"},
	},
	"problem.mdp.constraint": {
		{Name: "cost", Help: "D, what each action spends: a matrix [state][action], or the name of a column of the table."},
		{Name: "budget", Type: "number", Help: "b, the expected discounted sum of D that is free. Without it, the constraint is only a candidate for the estimator."},
		{Name: "penalty", Type: "number", Range: "(0, inf)", Help: "ρ: the learner pays ρ/2 times the square of its excess over the budget."},
	},
	"restart": {
		{Name: "mean", Type: "vector", Default: 0.0, Help: "Of a Gaussian law."},
		{Name: "sd", Type: "vector", Default: 1.0, Range: "[0, inf)", Help: "Of a Gaussian law."},
		{Name: "density", Type: "formula", Help: "In place of mean and sd: a density in x, which each coordinate follows independently. One that names x[1] or beyond is that of the whole point."},
		{Name: "joint", Type: "bool", Default: false, Help: "The density is that of the whole point, even if it names no coordinate, as with dot(x, x). Up to 20 coordinates."},
		{Name: "scale", Type: "number", Default: 1.0, Range: "(0, inf)", Help: "γ: the law is that of γx."},
	},
	"learner": {
		{Name: "plugin", Type: "string", Help: "By default replay if there is a file, reinforce for an MDP, and otherwise iid."},
		{Name: "agents", Type: "int", Default: 256.0, Range: "[1, 1e7]", Help: "Independent agents."},
		{Name: "steps", Type: "int", Range: "[1, 1e12]", Help: "The stream's length. By default as many as the samplers need."},
	},
	"sampler": {
		{Name: "plugin", Type: "string", Help: "By default the table's name."},
		{Name: "chains", Type: "int", Default: 2048.0, Range: "[1, 5e7]", Help: "Chains, or particles. Each gives one draw."},
		{Name: "steps", Type: "int", Range: "[1, 1e12]", Help: "Steps of each chain."},
		{Name: "step_size", Type: "vector", Range: "(0, inf)", Help: "ε: one number or formula in t, or one for each coordinate."},
		{
			Name: "start",
			Help: `A law, written like [restart], or "restart" or "observations". By default [restart], else the first observations, else N(0, I).`,
		},
	},
	"estimator": {
		{Name: "plugin", Type: "string", Help: "By default the table's name."},
		{
			Name: "samplers",
			Type: "strings",
			Help: "The active samplers that run on its fit. By default all, if this is the one estimator and the scenario gives them no problem.",
		},
	},
	"expect": {
		{Name: "changes", Type: "int", Range: "[0, inf)", Help: "For an estimator: the number of changes of the cost that passes."},
		{Name: "params", Help: "For an estimator: a table with a value for some of its params. One passes within four standard errors, or within 1%."},
		{Name: "max_w2", Type: "number", Range: "[0, inf)", Help: "The largest W2 that passes."},
		{Name: "verdict", Type: "string", Help: "The theorem's verdict that passes.",
			Choices: []string{"not evaluable", "hypotheses not met", "violated", "holds but vacuous", "holds", "inconclusive"}},
	},
	"sweep": {
		{Name: "seeds", Type: "int", Default: 1.0, Range: "[1, 1e6]", Help: "How many seeds each setting runs on, counting up from the scenario's."},
		{Name: "vary", Help: "A table of dotted keys, each with its list of values. These may also stand in [sweep] itself."},
	},
}

// theoremInputs are the numbers that [theorem] may declare.
var theoremInputs = []string{
	"delta", "N", "beta", "L_J", "L_grad", "m", "b", "A", "B", "zeta", "eta", "C",
	"run_k", "run_eps", "run_gamma", "kappa0", "I", "I_prime", "M",
}
