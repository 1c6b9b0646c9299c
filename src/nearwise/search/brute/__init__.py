"""Search with no index structure.

scan        measures every point, or every listed candidate
long_lists  the same, for queries that tie with much of the index
screen      a quicker first pass for several Euclidean queries
table       ranks the distances that a metric gives as a table
rerank      the public way to measure listed candidates
"""
