"""Training across processes and machines, on MPI."""
