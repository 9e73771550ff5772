package warning

// audits returns the warnings about an audited training loop.
func audits() []Kind {
	return []Kind{
		{"hidden-term", "the loss has an L2 or an L1 penalty that is not among the terms"},
		{"double-decay", "both the loss and the optimiser decay some tensor"},
		{"squashed-output", "the loss puts a softmax or a sigmoid on the model's output, and the term does not"},
		{"uneven-term", "a term has one weight in some tensors and another in the rest, as behind a detach"},
		{"stale-gradients", "the gradients are not cleared between steps"},
		{"lost-batches", "they are cleared between the batches of one step"},
		{"dead-term", "a term itself never has a gradient"},
		{"terms-alike", "some terms cannot be told apart; their weights are withheld"},
		{"not-replayed", "at most steps, the terms cannot be given the masks or the batch that the loss had"},
		{"infinite-gradients", "a gradient is not finite, and no scaler leaves the step out"},
		{"ranks-apart", "the ranks step with different gradients"},
		{"wrong-clipping", "the gradients are not clipped to `clip_norm`, or are clipped before they are unscaled"},
		{"gradients-altered", "they change in any other way between `record` and the step"},
		{"off-schedule", "the learning rate is over 1% from what `schedule` gives"},
		{"not-trained", "a tensor has gradients, and no optimiser moves it"},
		{"not-stepped", "the optimiser takes no step, or no more"},
		{"wrong-step", "the weights do not move as the gradients and the optimiser's settings call for"},
	}
}
