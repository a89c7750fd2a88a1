"""Two processes train one model in shared memory, without waiting for each other (Hogwild)."""

import argparse
import math
import tempfile
from pathlib import Path

import torch
import torch.multiprocessing as mp
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset, random_split

CLASSES = 3


def spirals(count):
    """Points on three interleaved arms, labelled by their arm."""
    labels = torch.randint(CLASSES, (count,))
    radius = 0.2 + torch.rand(count)
    angle = 2 * math.pi * labels / CLASSES + 3 * radius + 0.15 * torch.randn(count)
    points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
    return TensorDataset(points, labels)


def make_model():
    return nn.Sequential(
        nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, CLASSES)
    )


def train(rank, args, model, dataset, steps):
    torch.manual_seed(args.seed + rank)
    torch.set_num_threads(1)
    sampler = DistributedSampler(dataset, num_replicas=args.processes, rank=rank, seed=args.seed)
    loader = DataLoader(dataset, batch_size=args.batch_size, sampler=sampler)
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.5)
    for epoch in range(args.epochs):
        sampler.set_epoch(epoch)
        for points, labels in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(points), labels).backward()
            optimizer.step()
            steps[rank] += 1


@torch.no_grad()
def predict(model, dataset):
    model.eval()
    batches = [(model(points), labels) for points, labels in DataLoader(dataset, batch_size=128)]
    logits, labels = (torch.cat(column) for column in zip(*batches, strict=True))
    return logits, labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    training, held_out = random_split(spirals(2000), [0.8, 0.2])
    model = make_model()
    model.share_memory()
    steps = torch.zeros(args.processes, dtype=torch.int64).share_memory_()
    initial_loss = F.cross_entropy(*predict(model, held_out))

    model.train()
    mp.spawn(train, args=(args, model, training, steps), nprocs=args.processes)

    logits, labels = predict(model, held_out)
    reloaded = make_model()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt"
        torch.save(model.state_dict(), path)
        reloaded.load_state_dict(torch.load(path))
    reloaded_logits, _ = predict(reloaded, held_out)

    print(f"fewest_steps: {steps.min().item()}")
    print(f"initial_loss: {initial_loss.item():.4f}")
    print(f"final_loss: {F.cross_entropy(logits, labels).item():.4f}")
    print(f"accuracy: {(logits.argmax(dim=1) == labels).float().mean().item():.4f}")
    print(f"reload_difference: {(logits - reloaded_logits).abs().max().item():.6f}")


if __name__ == "__main__":
    main()
