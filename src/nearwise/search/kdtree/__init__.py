"""A kd-tree over rounded coordinates, which finds candidates for the exact routine.

tree                builds one, and divides queries among the threads
projection, pca     center, scale, rotate and round the rows
layout, storage     which points share a leaf; the leaves and boxes as arrays
traversal           the search kernel: a batch of queries goes down the tree
batch, leaf_scan    its parts: each query's candidates; the loop over one leaf
error_bounds        how wrong a rounded distance can be
"""
