"""An 8-bit screen for wide rows, which finds candidates for the exact routine.

Points and queries are rounded to bytes, each row with a scale and a rounding error of its own. The
product of two rounded rows is exact, so the errors bound the true distance from both sides.

screen      builds one, and divides queries among the threads
scan        the search kernel: every block of points against a batch of queries
rounding    rows to bytes, and the terms of their bounds
"""
