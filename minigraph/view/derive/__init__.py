"""Gradients as mathematics, for `mg.derive` and for the rules that the table and the page show.

`reading` turns nodes into `terms`, and `rules` runs the chain rule on those. `equations` and
`letters` cut a loss into named lines, `writing` and `latex` set them.
`derivation` puts it all together.
"""
