"""What tests of shared memory run in other processes, which must be able to import it."""

import os
import signal
import time

import rushlight as rl


def serve(first, inbox, outbox):
    """Add one to `first`, then answer each function and its arguments with the result."""
    first += 1
    for function, *arguments in iter(inbox.get, None):
        outbox.put(function(*arguments))


def increment(*tensors):
    for each in tensors:
        each.detach().add_(1)
    return [(type(x), x.shape, x.stride(), x.storage_offset(), x.requires_grad) for x in tensors]


def step(model, optimizer):
    optimizer.zero_grad(set_to_none=False)
    model(rl.ones(1, 3)).sum().backward()
    optimizer.step()


def make():
    return rl.arange(3)


def mark(index, marks):
    marks[index] = index + 1


def second_fails(index, how):
    if index != 1:
        time.sleep(60)
    elif how == "raise":
        raise ValueError("too long for a pipe " * 10_000)
    elif how == "exit":
        raise SystemExit(3)
    else:
        os.kill(os.getpid(), signal.SIGKILL)
