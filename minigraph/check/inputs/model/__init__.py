"""Code that keeps its own weights: take a snapshot, run it, see what changed, put it all back.

`state` walks through what the code can reach, and saves and restores that. `variables`
reads and writes the numbers in it. `step` runs the code again and again with some of them changed,
which shows what the weights are. `gradients` makes their problem: it reads the gradient from where
`named` finds it, or from the step taken once the optimiser's memory is cleared.
"""
