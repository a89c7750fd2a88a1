"""What runs a program: the NumPy interpreter in `reference`, and generated code in `cpu`."""
