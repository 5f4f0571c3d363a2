"""A script or a notebook as it stands: one pass of its training loop is the step.

`running` runs the file, whose cells `notebook` reads, and tries the first pass of each loop until
one trains some weights. `loops` watches them, and makes a function of each one's body. `passes`
studies a pass, and `losses` finds the loss that goes with it.
"""
