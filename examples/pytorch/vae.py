"""A variational autoencoder learns to draw rings of any place and size."""

import argparse
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset

SIDE = 16


def make_rings(count):
    centre = 5 + 5 * torch.rand(count, 2, 1, 1)
    radius = 2 + 3 * torch.rand(count, 1, 1)
    grid = torch.stack(torch.meshgrid(torch.arange(SIDE), torch.arange(SIDE), indexing="ij"))
    distance = (grid - centre).norm(dim=1)
    return ((distance - radius).abs() < 1).float().unsqueeze(1)


class VAE(nn.Module):
    def __init__(self, latent, hidden=128):
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(SIDE * SIDE, hidden), nn.ReLU())
        self.mean = nn.Linear(hidden, latent)
        self.log_variance = nn.Linear(hidden, latent)
        self.decoder = nn.Sequential(
            nn.Linear(latent, hidden),
            nn.ReLU(),
            nn.Linear(hidden, SIDE * SIDE),
            nn.Sigmoid(),
            nn.Unflatten(1, (1, SIDE, SIDE)),
        )

    def forward(self, images):
        features = self.encoder(images)
        mean, log_variance = self.mean(features), self.log_variance(features)
        code = mean
        if self.training:
            code = mean + torch.randn_like(mean) * log_variance.mul(0.5).exp()
        return self.decoder(code), mean, log_variance


def negative_elbo(model, images):
    redrawn, mean, log_variance = model(images)
    mismatch = F.binary_cross_entropy(redrawn, images, reduction="sum")
    divergence = torch.sum(mean.pow(2) + log_variance.exp() - log_variance - 1) / 2
    return (mismatch + divergence) / len(images)


@torch.no_grad()
def evaluate(model, images):
    model.eval()
    return negative_elbo(model, images).item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--latent", type=int, default=6)
    parser.add_argument("--lr", type=float, default=5e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"))
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loader = DataLoader(TensorDataset(make_rings(2048)), batch_size=args.batch_size, shuffle=True)
    held_out = make_rings(256).to(device)

    model = VAE(args.latent).to(device)
    optimizer = optim.Adam(model.parameters(), lr=args.lr)
    first_loss = evaluate(model, held_out)
    for epoch in range(1, args.epochs + 1):
        model.train()
        total = 0.0
        for (images,) in loader:
            optimizer.zero_grad()
            loss = negative_elbo(model, images.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}, loss {total / len(loader):.2f}")
    last_loss = evaluate(model, held_out)

    args.out.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), args.out / "vae.pt")
    reloaded = VAE(args.latent).to(device)
    reloaded.load_state_dict(torch.load(args.out / "vae.pt", map_location=device))
    with torch.no_grad():
        codes = torch.randn(16, args.latent, device=device)
        samples = reloaded.decoder(codes)
        difference = (samples - model.decoder(codes)).abs().max().item()
    strip = torch.cat(list(samples[:, 0]), dim=1)
    Image.fromarray(strip.mul(255).byte().cpu().numpy()).save(args.out / "vae.png")

    print(f"first loss: {first_loss:.2f}")
    print(f"last loss: {last_loss:.2f}")
    print(f"reload difference: {difference:g}")


if __name__ == "__main__":
    main()
