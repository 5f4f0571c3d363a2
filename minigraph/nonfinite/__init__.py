"""The careful sweep, and where an inf or a NaN came from."""
