"""A deep convolutional GAN learns to draw a bright blob on a dark ground."""

import argparse
from pathlib import Path

import torch
from PIL import Image
from torch import nn, optim

SIDE, LATENT = 16, 8


def make_blobs(count, device):
    """Images from -1 to 1."""
    centre = 4 + 7 * torch.rand(count, 2, 1, 1, device=device)
    axis = torch.arange(SIDE, device=device)
    squared = (axis.view(-1, 1) - centre[:, :1]) ** 2 + (axis - centre[:, 1:]) ** 2
    return 2 * torch.exp(-squared / 12) - 1


class Generator(nn.Sequential):
    def __init__(self, width):
        super().__init__(
            nn.ConvTranspose2d(LATENT, 2 * width, 4, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.ReLU(True),
            nn.ConvTranspose2d(2 * width, width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(True),
            nn.ConvTranspose2d(width, 1, 4, stride=2, padding=1),
            nn.Tanh(),
        )


class Discriminator(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, width, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(width, 2 * width, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(2 * width, 1, 4),
            nn.Sigmoid(),
        )

    def forward(self, images):
        return self.layers(images).view(-1)


def weights_init(module):
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(module.weight.data, std=0.02)
    elif isinstance(module, nn.BatchNorm2d):
        module.weight.data.normal_(1.0, 0.02)
        module.bias.data.fill_(0)


@torch.no_grad()
def distance_to_real(generator, noise, real):
    """How far a sample lies from the nearest real image, on average, per pixel."""
    return torch.cdist(generator(noise).flatten(1), real.flatten(1)).amin(1).mean().item() / SIDE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--lr", type=float, default=2e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out"))
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    generator = Generator(args.width).to(device).apply(weights_init)
    critic = Discriminator(args.width).to(device).apply(weights_init)
    generator_optimizer = optim.Adam(generator.parameters(), lr=args.lr, betas=(0.5, 0.999))
    critic_optimizer = optim.Adam(critic.parameters(), lr=args.lr, betas=(0.5, 0.999))
    criterion = nn.BCELoss()

    held_out = make_blobs(256, device)
    fixed_noise = torch.randn(64, LATENT, 1, 1, device=device)
    first_distance = distance_to_real(generator, fixed_noise, held_out)
    label = torch.empty(args.batch_size, device=device)
    for step in range(1, args.steps + 1):
        fake = generator(torch.randn(args.batch_size, LATENT, 1, 1, device=device))

        critic.zero_grad()
        on_real = criterion(critic(make_blobs(args.batch_size, device)), label.fill_(1))
        on_real.backward()
        on_fake = criterion(critic(fake.detach()), label.fill_(0))
        on_fake.backward()
        critic_optimizer.step()

        generator.zero_grad()
        fooling = criterion(critic(fake), label.fill_(1))
        fooling.backward()
        generator_optimizer.step()
        if step % 50 == 0:
            print(
                f"step {step}, critic {(on_real + on_fake).item():.3f}, fool {fooling.item():.3f}"
            )
    last_distance = distance_to_real(generator.eval(), fixed_noise, held_out)

    args.out.mkdir(parents=True, exist_ok=True)
    states = {"generator": generator.state_dict(), "critic": critic.state_dict()}
    torch.save(states, args.out / "dcgan.pt")
    reloaded = Generator(args.width).to(device).eval()
    reloaded.load_state_dict(torch.load(args.out / "dcgan.pt", map_location=device)["generator"])
    with torch.no_grad():
        samples = reloaded(fixed_noise)
        difference = (samples - generator(fixed_noise)).abs().max().item()
    sheet = samples.view(8, 8, SIDE, SIDE).transpose(1, 2).reshape(8 * SIDE, 8 * SIDE)
    Image.fromarray(sheet.add(1).mul(127.5).byte().cpu().numpy()).save(args.out / "dcgan.png")

    print(f"first distance: {first_distance:.3f}")
    print(f"last distance: {last_distance:.3f}")
    print(f"variety: {samples.std(0).mean().item() / held_out.std(0).mean().item():.3f}")
    print(f"reload difference: {difference:g}")


if __name__ == "__main__":
    main()
