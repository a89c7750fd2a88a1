"""A physics-informed network: solve a damped oscillator's equation without seeing its solution.

u'' + 2 d u' + w^2 u = 0,    u(0) = 1,    u'(0) = 0,    for t from 0 to 1
"""

import argparse
import math
import tempfile
from pathlib import Path

import torch
from torch import nn

DAMPING, FREQUENCY = 1.0, 6.0


def exact(t):
    w = math.sqrt(FREQUENCY**2 - DAMPING**2)
    return torch.exp(-DAMPING * t) * (torch.cos(w * t) + DAMPING / w * torch.sin(w * t))


class Solution(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(1, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)
        )

    def forward(self, t):
        return self.layers(4 * t - 2)


def derivative(u, t):
    return torch.autograd.grad(u, t, grad_outputs=torch.ones_like(u), create_graph=True)[0]


def physics_loss(model, points):
    t = torch.cat([torch.zeros(1, 1), torch.rand(points, 1)]).requires_grad_()
    u = model(t)
    velocity = derivative(u, t)
    residual = (derivative(velocity, t) + 2 * DAMPING * velocity) / FREQUENCY**2 + u
    start = (u[0, 0] - 1) ** 2 + (velocity[0, 0] / FREQUENCY) ** 2
    return residual.pow(2).mean() + 0.1 * start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--points", type=int, default=64, help="collocation points for each step")
    parser.add_argument("--width", type=int, default=24)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    model = Solution(args.width)
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
    grid = torch.linspace(0, 1, 101).unsqueeze(1)

    def error():
        with torch.no_grad():
            return (torch.linalg.norm(model(grid) - exact(grid)) / exact(grid).norm()).item()

    before = error()
    for step in range(1, args.steps + 1):
        optimizer.param_groups[0]["lr"] = args.lr * min(1, 3 * (1 - step / args.steps))
        optimizer.zero_grad()
        loss = physics_loss(model, args.points)
        loss.backward()
        optimizer.step()
        if step % 200 == 0:
            print(f"step {step}, loss {loss.item():.2e}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "oscillator.pt")
        torch.save(model.state_dict(), path)
        reloaded = Solution(args.width)
        reloaded.load_state_dict(torch.load(path))

    print(f"first error: {before:.4f}")
    print(f"last error: {error():.4f}")
    with torch.no_grad():
        print(f"reload difference: {(reloaded(grid) - model(grid)).abs().max().item():g}")


if __name__ == "__main__":
    main()
