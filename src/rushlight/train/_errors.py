"""The error for whatever the user of the trainer can put right."""


class JobError(ValueError):
    """A job, its flags, its data or its folder will not do. The message is one line."""
