"""REINFORCE: learn to balance a pole on a cart by pushing the cart left or right."""

import argparse
import math
import random
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical


class CartPole:
    """The system of Barto, Sutton and Anderson (1983), without friction."""

    GRAVITY, CART_MASS, POLE_MASS, HALF_LENGTH, FORCE, TICK = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02

    def __init__(self, rng):
        self.state = [rng.uniform(-0.05, 0.05) for _ in range(4)]
        self.standing = True

    def push(self, right):
        _, speed, angle, spin = self.state
        sin, cos = math.sin(angle), math.cos(angle)
        mass, moment = self.CART_MASS + self.POLE_MASS, self.POLE_MASS * self.HALF_LENGTH
        drive = ((self.FORCE if right else -self.FORCE) + moment * spin**2 * sin) / mass
        inertia = self.HALF_LENGTH * (4 / 3 - self.POLE_MASS * cos**2 / mass)
        turning = (self.GRAVITY * sin - cos * drive) / inertia
        rates = speed, drive - moment * turning * cos / mass, spin, turning
        self.state = [old + self.TICK * rate for old, rate in zip(self.state, rates, strict=True)]
        self.standing = abs(self.state[0]) < 2.4 and abs(self.state[2]) < math.radians(12)


class Policy(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.hidden = nn.Linear(4, hidden)
        self.scores = nn.Linear(hidden, 2)

    def forward(self, states):
        return Categorical(F.softmax(self.scores(torch.tanh(self.hidden(states))), dim=-1))


def play(policy, rng, args):
    """Run some carts side by side. For each tick and cart, give a log-probability and a reward."""
    carts = [CartPole(rng) for _ in range(args.carts)]
    log_probs, rewards = [], []
    while len(rewards) < args.ticks and any(cart.standing for cart in carts):
        choices = policy(torch.tensor([cart.state for cart in carts]))
        actions = choices.sample()
        log_probs.append(choices.log_prob(actions))
        rewards.append([float(cart.standing) for cart in carts])
        for cart, action in zip(carts, actions.tolist(), strict=True):
            if cart.standing:
                cart.push(action)
    return torch.stack(log_probs), torch.tensor(rewards)


def policy_loss(log_probs, rewards, gamma):
    returns, later = torch.zeros_like(rewards), 0
    for tick in reversed(range(len(rewards))):
        later = rewards[tick] + gamma * later
        returns[tick] = later
    played = rewards > 0
    advantages = (returns - returns[played].mean()) / (returns[played].std() + 1e-8)
    return -(log_probs * advantages)[played].mean()


@torch.no_grad()
def mean_lifetime(policy, args):
    torch.manual_seed(args.seed)
    _, rewards = play(policy, random.Random(args.seed), args)
    return rewards.sum(0).mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=30)
    parser.add_argument("--carts", type=int, default=16, help="episodes for each update")
    parser.add_argument("--ticks", type=int, default=100, help="the longest episode")
    parser.add_argument("--hidden", type=int, default=32)
    parser.add_argument("--gamma", type=float, default=0.98)
    parser.add_argument("--lr", type=float, default=0.03)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    rng = random.Random(args.seed)
    policy = Policy(args.hidden)
    optimizer = torch.optim.Adam(policy.parameters(), lr=args.lr)
    before = mean_lifetime(policy, args)
    for update in range(1, args.updates + 1):
        log_probs, rewards = play(policy, rng, args)
        optimizer.zero_grad()
        policy_loss(log_probs, rewards, args.gamma).backward()
        optimizer.step()
        if update % 10 == 0:
            print(f"update {update}, mean lifetime {rewards.sum(0).mean():.1f}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policy.pt")
        torch.save(policy.state_dict(), path)
        reloaded = Policy(args.hidden)
        reloaded.load_state_dict(torch.load(path))

    after = mean_lifetime(policy, args)
    print(f"first lifetime: {before:.1f}")
    print(f"last lifetime: {after:.1f}")
    print(f"reload difference: {abs(mean_lifetime(reloaded, args) - after):g}")


if __name__ == "__main__":
    main()
