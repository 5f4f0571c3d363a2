"""Gradients as mathematics, for `mg.derive` and for the rules that the table and the page show.

`reading` turns nodes into `terms`, with `constants` and `composites` for those two kinds, and
`rules` runs the chain rule on terms. `equations` and `letters` cut a graph into named lines,
`writing` and `latex` set them, and `derivation` puts it all together.
"""
