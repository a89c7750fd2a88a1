"""Parameter servers: ranks that hold parts of a model, and run its optimizers."""

from rushlight.distributed._servers.first_values import keep_pending
from rushlight.distributed._servers.meter import Status
from rushlight.distributed._servers.remote import Remote
from rushlight.distributed._servers.server import serve
from rushlight.distributed._servers.shards import INDEX, ShardError, assemble, verify
from rushlight.distributed._servers.state import State

__all__ = [
    "INDEX",
    "Remote",
    "ShardError",
    "State",
    "Status",
    "assemble",
    "keep_pending",
    "serve",
    "verify",
]
