"""Ready-made training jobs, which the `rushlight train` command runs."""
