"""The chain rule, one step at a time.

`steps` lists the forward and the backward pass, with formulas from `notation` and as many digits
as `rounding` asks for. `table` prints them, as `mg.explain`. For the page, `reasons` explains the
steps that would puzzle, and `quiz` poses a question on each edge.
"""
