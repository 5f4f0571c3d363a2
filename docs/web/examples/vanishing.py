"""A sigmoid's slope is at most 1/4, so the gradient fades with depth."""

import minigraph as mg

for activation in (mg.sigmoid, mg.relu):
    x = mg.variable(1.0, name="x")
    h = x
    for _ in range(6):
        h = activation(h)
    h.backward()

    print(f"Six layers of {activation.__name__}: dh/dx = {x.grad:.2g}")
    mg.draw(h.named("h"), show=("values", "gradients", "flow"))
