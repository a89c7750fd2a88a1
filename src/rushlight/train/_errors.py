"""The error for whatever the user of the trainer can put right."""


class JobError(ValueError):
    """A job, its flags, its data or its folder will not do. The message is one line."""


class ReplicasError(JobError):
    """The flags ask for a process on each of several GPUs, which the command line then starts."""

    def __init__(self, count: int) -> None:
        super().__init__(
            f"trainer_count: a replica on each of {count} GPUs needs as many processes; use the "
            f"`rushlight train` command, or `rushlight launch -n {count} run SCRIPT`"
        )
        self.count = count
