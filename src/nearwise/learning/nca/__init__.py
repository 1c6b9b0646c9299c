"""Neighborhood components analysis: learn the distance under which rows best predict each other.

styles    what each value of `learn` may change, and the way from arrays to curves
basis     each coordinate as linear pieces between knots
additive  scores of the target that add up one curve for each column
loss      a vote that can be differentiated, and its gradient
descent   gradient descent on that loss
"""
