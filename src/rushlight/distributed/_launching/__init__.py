"""Start a job under mpiexec, watch over it, and leave nothing behind."""
