"""What a view shows of a graph, whatever it looks like.

`scene` turns nodes into gates and wires, with the `forms` in which composites are opened, and
`window` picks the part that there is room for. `gradients` sweeps back through it.
`numerals`, `symbols` and `colours` are how every view writes a number, an op and a colour.
"""
