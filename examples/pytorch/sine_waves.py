"""Continue sine waves with two LSTM cells, unrolled in Python and trained by L-BFGS in float64."""

import argparse
import math
import tempfile
from pathlib import Path

import torch
from torch import nn, optim

PERIOD = 12


class Forecaster(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.lower = nn.LSTMCell(1, hidden)
        self.upper = nn.LSTMCell(hidden, hidden)
        self.head = nn.Linear(hidden, 1)

    def forward(self, waves, beyond=0):
        """The value that follows each given one, and then `beyond` more from its own output."""
        lower = upper = None
        outputs = []
        for t in range(waves.size(1) + beyond):
            value = waves[:, t : t + 1] if t < waves.size(1) else outputs[-1]
            lower = self.lower(value, lower)
            upper = self.upper(lower[0], upper)
            outputs.append(self.head(upper[0]))
        return torch.cat(outputs, dim=1)


def make_waves(count, length):
    phases = torch.rand(count, 1, dtype=torch.float64)
    return torch.sin(2 * math.pi * (phases + torch.arange(length) / PERIOD))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3, help="each has up to 20 iterations")
    parser.add_argument("--waves", type=int, default=32)
    parser.add_argument("--length", type=int, default=24)
    parser.add_argument("--hidden", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    train, test = make_waves(args.waves, args.length + 1), make_waves(8, args.length + PERIOD + 1)
    model = Forecaster(args.hidden).double()
    criterion = nn.MSELoss()
    optimizer = optim.LBFGS(model.parameters(), line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = criterion(model(train[:, :-1]), train[:, 1:])
        loss.backward()
        return loss

    first_loss = closure().item()
    for step in range(args.steps):
        print(f"step {step} starts at a loss of {optimizer.step(closure).item():.5f}")

    reloaded = Forecaster(args.hidden).double()
    with tempfile.TemporaryDirectory() as folder:
        torch.save(model.state_dict(), Path(folder) / "forecaster.pt")
        reloaded.load_state_dict(torch.load(Path(folder) / "forecaster.pt"))
    with torch.no_grad():
        forecast, again = (each(test[:, : args.length], PERIOD) for each in (model, reloaded))

    print(f"first_loss: {first_loss:.6f}")
    print(f"last_loss: {closure().item():.6f}")
    print(f"forecast_error: {criterion(forecast[:, -PERIOD:], test[:, -PERIOD:]).item():.6f}")
    print(f"reload_difference: {(forecast - again).abs().max().item():.6f}")


if __name__ == "__main__":
    main()
