package warning

// mdps returns the warnings about MDPs and episodes.
func mdps() []Kind {
	return []Kind{
		{"short-horizon", "REINFORCE's episodes are cut short, which biases its gradient"},
		{"path-noise", "the counts of actions are too noisy to show the gradient"},
		{"few-agents", "the standard errors rest on few agents"},
		{"uncertain-policy", "in some states, the best action rests on noise; of episodes, only if those take most of the agent's time"},
		{"never-ends", "the fitted policy never ends an episode, though the agent did"},
		{"unknown-budget", "every policy that was seen overspends, so a budget cannot be told from a cost"},
		{"wrong-learner", "the episodes do not look like those of an agent that learns by policy gradient, or improves in any other way"},
		{"dropped-ends", "a folder of format 1 was run without its MDP's column `terminated`, and is analysed as it " +
			"was run"},
	}
}
