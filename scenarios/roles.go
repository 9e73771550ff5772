package scenarios

import (
	"cmp"
	"errors"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// A name becomes part of a file's name, and so must not be a path.
var fileName = regexp.MustCompile(`^[\pL\d_][\pL\d_.-]*$`)

// exampleTables shows how to write the table of each role that has several.
var exampleTables = map[string]string{"sampler": "[sampler.multikernel]", "estimator": "[estimator.field]"}

// members returns the names of the tables within [sampler] or [estimator].
func (s section) members() []string {
	role, names := s.path[0], s.names()
	if len(names) > maxSamplers {
		s.failf("", "there are more %ss than the limit of %d", role, maxSamplers)
	}
	for i, name := range names {
		alike := func(other string) bool { return strings.EqualFold(name, other) }
		if _, ok := s.raw(name).(map[string]any); !ok {
			s.failf(name, "each %s has a table of its own, such as %s", role, exampleTables[role])
		} else if !fileName.MatchString(name) || len(name) > 64 {
			s.failf(name, "the %s's name is also a file's, so it may have only up to 64 letters, digits, _, - and .", role)
		} else if runtime.GOOS == "darwin" && slices.ContainsFunc(names[:i], alike) {
			s.failf(name, "differs from another %s's name only in case, which this system's files cannot tell apart", role)
		}
	}
	return names
}

func (top section) roles(s *Scenario) {
	spec, samplers, learner := s.Problem.Spec, top.sub("sampler"), top.sub("learner")
	names := samplers.members()
	for _, name := range names {
		s.Samplers = append(s.Samplers, samplers.sub(name).sampler(name, s, top.has("learner")))
	}
	s.Annealing = top.sub("problem").schedule("beta")
	top.anneal(s)
	top.sub("estimator").estimators(s, top.estimatorNames(s))
	watched, killed := len(s.Estimators) > 0, false
	for _, r := range s.Samplers {
		if r.On == "" {
			samplers.sub(r.Name).checkNeeds(r, s.Problem)
		}
		watched = watched || r.Plugin.Kind == "passive" || r.From == "observations"
		killed = killed || r.Plugin.Needs == "diffusion"
	}
	if watched || top.has("learner") || spec.MDP != nil {
		s.Learner, learner = learner.role("learner", learner.defaultLearner(s.Problem), s.Problem)
		learner.checkNeeds(s.Learner, s.Problem)
		s.Learner.Count, s.Learner.Steps = get[int](learner, "agents"), get[int](learner, "steps")
		learner.checkSize("agents", 2*s.Learner.Count*spec.Dim)
		readsLog := slices.ContainsFunc(s.Learner.Plugin.Options, func(o plugin.Option) bool {
			return strings.HasPrefix(o.Type, "file") && s.Learner.given(o.Name)
		})
		for _, r := range s.Samplers {
			if !readsLog { // a log may have fewer runs than agents
				samplers.sub(r.Name).checkHeld(r, s.Learner.Count*spec.Dim)
			}
		}
	}
	switch p := top.sub("problem"); {
	case len(names) > 0 && s.Problem.Cost != nil && spec.MDP != nil && spec.MDP.WeightDecay == 0:
		p.sub("mdp").failf("weight_decay", "must be above 0 for a sampler: without it J is bounded, and exp(−βJ) has no finite integral")
	case len(names) > 0 && !killed && spec.A+spec.Kappa+spec.Domain != "":
		p.failf(p.firstOf("domain", "kappa", "A"), "would be ignored, since no sampler is a killed diffusion%s",
			top.suggestSampler("diffusion"))
	case s.Theorem.Schedule && s.Problem.Moving != nil:
		top.sub("theorem").failf("schedule", "is that of Theorem 3.9, which does not apply to a J that depends on t")
	case s.Theorem.Schedule && s.HasRestart:
		top.failf("restart", "is set by theorem.schedule; leave one of them out")
	}
	if need := s.memory(); need > maxMemory {
		samplers.failf(
			"",
			"the run would need about %d GiB of memory, above the limit of %d GiB; use fewer chains or agents",
			need>>30,
			maxMemory>>30,
		)
	}
}

func (s section) checkSize(key string, numbers int) {
	if numbers > maxNumbers {
		s.failf(
			key,
			"would take %.3g numbers in one message, above the limit of %.3g that bounds a run's memory",
			float64(numbers),
			float64(maxNumbers),
		)
	}
}

// memory estimates the bytes that the host and the plugins hold at their peak.
func (s *Scenario) memory() (bytes int) {
	dim := max(1, s.Problem.Spec.Dim)
	for _, r := range s.Samplers {
		bytes += 8 * 10 * r.Count * dim
	}
	if s.Learner != nil {
		bytes += 8 * (12 + 6*len(s.Samplers)) * s.Learner.Count * dim
	}
	return bytes
}

// role reads a plugin's table, and returns the section with its keys named.
func (s section) role(role, usual string, p *problem.Problem) (*Role, section) {
	s.options = keys[role]
	name := cmp.Or(get[string](s, "plugin"), usual)
	if name == "" {
		s.failf("plugin", "is required, since no built-in %s suits this problem", role)
	} else if !fileName.MatchString(name) {
		s.failf("plugin", "must be a plugin's name, not a path; put the executable in --plugin-dir")
	}
	d, err := s.Describe(role, name)
	if errors.Is(err, fs.ErrNotExist) {
		s.check(s.firstOf("plugin"), err)
	} else if err != nil {
		panic(stop{err})
	}
	if own, _ := s.raw("qsim").(map[string]any); s.has("qsim") && (len(own) != 1 || own["defaults"] == nil) {
		s.failf("qsim", "is reserved for later versions of qsim, except for qsim.defaults")
	}
	for _, o := range d.Options {
		if slices.ContainsFunc(keys[role], func(fixed plugin.Option) bool { return strings.EqualFold(fixed.Name, o.Name) }) {
			s.failf("plugin", "%s declares the option %s, which is qsim's own key; rename it", name, o.Name)
		}
	}
	if role == "learner" && !s.has("plugin") && p.J != nil {
		s.checkDefaultLearner(d)
	}
	s = s.with(slices.Concat(keys[role], d.Options, []plugin.Option{{Name: "qsim"}})...)
	r := &Role{Plugin: d, Options: map[string]any{}}
	for _, o := range d.Options {
		if v := s.value(o); v != nil {
			r.Options[o.Name] = s.option(o, v, p.Spec.Dim)
			if s.defaulted(o, v) {
				r.Defaulted = append(r.Defaulted, o.Name)
			}
		}
	}
	return r, s
}

// checkNeeds refuses a plugin that needs something which the problem lacks.
func (s section) checkNeeds(r *Role, p *problem.Problem) {
	name, needs, mdp := r.Plugin.Name, r.Plugin.Needs, p.Spec.MDP
	otherwise := ", or let it run on the fit of an estimator"
	if r.Plugin.Kind == "learner" {
		otherwise = ", or replay a log with learner.file"
	}
	switch {
	case needs == "mdp" && mdp == nil:
		s.failf("", "%s needs [problem.mdp]", name)
	case r.Plugin.Kind == "estimator":
	case (needs == "mdp" || needs == "cost") && mdp != nil && mdp.Cost == nil:
		s.failf("", "%s needs the MDP's costs: give a cost or a reward in [problem.mdp] or in its table%s", name, otherwise)
	case needs == "cost" && p.Cost == nil:
		s.failf("", "%s needs a cost: give problem.J or [problem.mdp]%s", name, otherwise)
	case needs != "" && p.Moving != nil && !r.Plugin.FollowsTime:
		s.failf("", "%s cannot follow a J that depends on t; take t out of J, or leave %[1]s out", name)
	case needs == "diffusion" && p.J == nil && p.Kappa == nil && p.Walls == nil:
		s.failf("", "%s needs problem.kappa, problem.domain, or a formula J from which to derive the killing rate", name)
	}
}

// option packs a formula, and checks it here, where a mistake can be shown in place.
func (s section) option(o plugin.Option, v any, dim int) any {
	if o.Type == "cost" { // only its plugin knows all its names
		return s.costFormula(v.(string))
	}
	if o.Type != "formula" && o.Type != "kernel" {
		return v
	}
	f := s.formula(v.(string))
	var err error
	if dim > 0 && o.Type == "kernel" {
		_, err = problem.NewKernel(f, dim)
	} else if dim > 0 {
		_, err = f.Compile("x", dim)
	}
	s.check(o.Name, err)
	return f
}

// checkHeld refuses a sampler that would keep too much of a stream, whose steps each have some coordinates.
func (s section) checkHeld(r *Role, coordinates int) {
	for _, o := range r.Plugin.Options {
		if steps, _ := r.Options[o.Name].(int); o.HoldsSteps && steps*coordinates > maxNumbers {
			s.failf(o.Name, "would hold more than the limit of 2²⁶ coordinates; lower it, or learner.agents")
		}
	}
}

func (s section) sampler(name string, in *Scenario, hasLearner bool) *Role {
	dim := in.Problem.Spec.Dim
	r, s := s.role("sampler", name, in.Problem)
	r.Name, r.Count, r.Steps = name, get[int](s, "chains"), get[int](s, "steps")
	if r.StepSchedule = s.schedule("step_size"); r.StepSchedule != nil {
		r.StepSize = r.StepSchedule.At(r.Steps - 1)
	} else {
		r.StepSize = get[[]float64](s, "step_size")
	}
	s.checkSize("chains", r.Count*dim)
	if dim > 0 && r.StepSize != nil {
		_, err := problem.PerCoordinate(r.StepSize, dim)
		s.check("step_size", err)
	}
	if in.Theorem.Schedule && r.Plugin.Dynamics == plugin.PassiveLangevin && (r.Steps > 0 || r.StepSize != nil) {
		s.failf(s.firstOf("steps", "step_size"), "is set by theorem.schedule; leave one of them out")
	}
	switch start := s.raw("start"); {
	case start == "restart" || start == nil && (in.HasRestart || in.Theorem.Schedule):
		r.From = "restart"
	case start == "observations" || start == nil && (hasLearner || r.Plugin.Kind == "passive"):
		r.From = "observations"
	default:
		if _, ok := start.(map[string]any); !ok && start != nil {
			s.failf("start", `must be a law such as { mean = 0, sd = 1 }, or "restart" or "observations"`)
		}
		r.Start = s.sub("start").law()
		if dim > 0 {
			if _, err := problem.NewLaw(r.Start, dim); err != nil {
				e := err.(*problem.KeyError)
				s.sub("start").check(e.Key, e.Err)
			}
		}
	}
	return r
}

// GivenForm reports whether an estimator takes the cost's form from the user, and does not choose it from the data.
func (r *Role) GivenForm() bool {
	return slices.ContainsFunc(r.Plugin.Options, func(o plugin.Option) bool { return o.Type == "cost" })
}
