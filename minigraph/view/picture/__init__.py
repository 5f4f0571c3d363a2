"""The picture of a graph.

`picture` has `mg.draw`. `diagram` writes a scene as DOT, with `labels` on the wires, `gate_text`
on the gates and hints from `layout`. `render` hands the DOT to Graphviz.
"""
