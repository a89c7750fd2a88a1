"""Pending work: recording it, deciding when it runs, and committing its results to storages."""
