"""What `train` learns from the test rows, beyond the model's own scores.

assessing    all of it, in order
rows         the test rows, whether held out or in a table of their own
rivals       simple models that ours ought to beat, fitted on the same training rows
linear       the linear and logistic fits behind two of them
baselines    the rivals' scores beside the model's
flattery     what a careless split would have shown, and near copies that still flatter
coverage     how often the intervals and label sets hold the truth
"""
