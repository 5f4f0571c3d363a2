"""A sigmoid neuron as a circuit of gates, and the chain rule through each of them."""

from pathlib import Path

import minigraph as mg

w0, w1, w2 = (mg.variable(value, name=f"w{i}") for i, value in enumerate([2, -3, -3]))
x0, x1 = (mg.variable(value, name=f"x{i}") for i, value in enumerate([-1, -2]))

wires = {"w0 x0": w0 * x0, "w1 x1": w1 * x1}
wires["their sum"] = wires["w0 x0"] + wires["w1 x1"]
wires["+ w2"] = z = wires["their sum"] + w2
wires["× -1"] = z * -1
wires["exp"] = mg.exp(wires["× -1"])
wires["+ 1"] = wires["exp"] + 1
wires["1/x"] = f = mg.reciprocal(wires["+ 1"]).named("f")
f.backward()

print("wire        value  gradient")
for name, wire in wires.items():
    print(f"{name:<9}{wire.value:8.3f}{wire.grad:10.3f}")
print(f"\ndf/dw = ({w0.grad:.3f}, {w1.grad:.3f}, {w2.grad:.3f})")
print(f"df/dx = ({x0.grad:.3f}, {x1.grad:.3f})")
print(f"\nThe last four gates have slope {z.grad:.6f}, and f (1 - f) = {f * (1 - f):.6f}.\n")
print(mg.explain(f))

Path("output").mkdir(exist_ok=True)
picture = mg.draw(f)
print("\nWrote", picture.save("output/sigmoid_neuron.png"))
print("Wrote", picture.save("output/sigmoid_neuron.html"))
