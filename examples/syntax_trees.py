"""A model whose structure changes with every sample: a recursive network over syntax trees.

The data is Python's own standard library. From the shape of a call's first argument, and the kinds
of node in it, the network tells calls of `isinstance`, `range` and `ValueError` apart.
"""

import argparse
import ast
import random
import sysconfig
from collections import Counter
from pathlib import Path

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn

CALLED = ["isinstance", "range", "ValueError"]
KINDS = {kind: number for number, kind in enumerate(ast.expr.__subclasses__())}


def calls():
    """Pairs of a call's first argument and the number of what was called."""
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            is_call = isinstance(node, ast.Call) and node.args
            if is_call and (name := getattr(node.func, "id", None)) in CALLED:
                yield node.args[0], CALLED.index(name)


class TreeNetwork(nn.Module):
    """A node starts from the embedding of its kind, and takes in its children one by one."""

    def __init__(self, width):
        super().__init__()
        self.kinds = nn.Embedding(len(KINDS), width)
        self.take_in = nn.GRUCell(width, width)
        self.head = nn.Linear(width, len(CALLED))

    def encode(self, node):
        state = self.kinds.weight[KINDS[type(node)]]
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                state = self.take_in(self.encode(child), state)
        return state

    def forward(self, tree):
        return self.head(self.encode(tree))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="a fifth of them is held out")
    args = parser.parse_args()
    torch.manual_seed(0)
    samples = list(calls())
    random.Random(0).shuffle(samples)
    held_out = min(args.samples, len(samples)) // 5
    test, train = samples[:held_out], samples[held_out : args.samples]

    model = TreeNetwork(32)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for tree, label in train:
        optimizer.zero_grad()
        F.cross_entropy(model(tree), torch.tensor(label)).backward()
        optimizer.step()

    with torch.no_grad():
        right = sum(model(tree).argmax().item() == label for tree, label in test)
    ((_, commonest),) = Counter(label for _, label in test).most_common(1)
    print(f"accuracy: {right / len(test):.3f}")
    print(f"always the commonest: {commonest / len(test):.3f}")


if __name__ == "__main__":
    main()
