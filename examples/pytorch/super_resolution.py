"""A network with a pixel shuffle learns to enlarge drawings more sharply than bicubic scaling."""

import argparse
import math
import random
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import nn, optim
from torch.utils.data import DataLoader, Dataset

SIDE = 24


class Drawings(Dataset):
    """Overlapping grey rectangles, shrunk and at full size."""

    def __init__(self, count, factor):
        self.images = [self.draw() for _ in range(count)]
        self.factor = factor

    @staticmethod
    def draw():
        image = Image.new("L", (SIDE, SIDE), random.randrange(256))
        for _ in range(4):
            (left, right), (top, bottom) = (sorted(random.sample(range(SIDE), 2)) for _ in "xy")
            ImageDraw.Draw(image).rectangle((left, top, right, bottom), fill=random.randrange(256))
        return image

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        pair = self.images[index].reduce(self.factor), self.images[index]
        return [torch.from_numpy(np.array(each)).float().div(255).unsqueeze(0) for each in pair]


class Enlarger(nn.Module):
    """Adds learnt detail to the image with its pixels repeated."""

    def __init__(self, factor, width=32):
        super().__init__()
        self.conv1 = nn.Conv2d(1, width, 3, padding=1, padding_mode="replicate")
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        self.conv3 = nn.Conv2d(width, factor**2, 1)
        self.shuffle = nn.PixelShuffle(factor)
        for layer in self.conv1, self.conv2:
            nn.init.orthogonal_(layer.weight, nn.init.calculate_gain("relu"))
        nn.init.zeros_(self.conv3.weight)

    def forward(self, small):
        features = F.relu(self.conv2(F.relu(self.conv1(small - 0.5))))
        return self.shuffle(small + self.conv3(features))


def psnr(estimate, truth):
    return -10 * math.log10(F.mse_loss(estimate.clamp(0, 1), truth).item())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--factor", type=int, default=2, choices=(2, 3, 4))
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--lr", type=float, default=5e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"))
    args = parser.parse_args()

    random.seed(args.seed)
    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loader = DataLoader(Drawings(384, args.factor), batch_size=args.batch_size, shuffle=True)
    held_out = DataLoader(Drawings(32, args.factor), batch_size=32)

    model = Enlarger(args.factor).to(device)
    optimizer = optim.Adam(model.parameters(), lr=args.lr)
    criterion = nn.MSELoss()
    for epoch in range(1, args.epochs + 1):
        total = 0.0
        for small, large in loader:
            optimizer.zero_grad()
            loss = criterion(model(small.to(device)), large.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}, loss {total / len(loader):.5f}")

    # The whole module is saved, so the file is a program and must be trusted.
    args.out.mkdir(parents=True, exist_ok=True)
    torch.save(model, args.out / "super_resolution.pt")
    reloaded = torch.load(args.out / "super_resolution.pt", weights_only=False)
    small, large = (each.to(device) for each in next(iter(held_out)))
    with torch.inference_mode():
        enlarged = reloaded(small)
        difference = (enlarged - model(small)).abs().max().item()
        bicubic = F.interpolate(small, scale_factor=args.factor, mode="bicubic")
    rows = [torch.hstack(tuple(each[:8, 0])) for each in (bicubic, enlarged, large)]
    sheet = torch.vstack(rows).clamp(0, 1).mul(255).to("cpu", torch.uint8)
    Image.fromarray(sheet.numpy()).save(args.out / "super_resolution.png")

    print(f"bicubic psnr: {psnr(bicubic, large):.2f}")
    print(f"model psnr: {psnr(enlarged, large):.2f}")
    print(f"reload difference: {difference:g}")


if __name__ == "__main__":
    main()
