"""A script or a notebook as it stands: one pass of its training loop is the step.

`running` runs the file, whose cells `notebook` reads. `loops` watches its loops, and makes a
function of each one's body. `search` tries their first passes until one trains some weights.
`passes` studies one, and `losses` finds the loss that goes with it.
"""
