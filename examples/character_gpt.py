"""Train a small GPT on the characters of a text file, and sample from it."""

import argparse
from pathlib import Path

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import decoding, nn
from rushlight.optim import lr_scheduler


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.merge(y.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


class GPT(nn.Module):
    def __init__(self, vocabulary, context, layers, heads, width):
        super().__init__()
        self.characters = nn.Parameter(torch.randn(vocabulary, width) * 0.02)
        self.places = nn.Parameter(torch.randn(context, width) * 0.02)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary)

    def forward(self, tokens):
        x = F.embedding(tokens, self.characters) + self.places[: tokens.shape[1]]
        return self.head(self.norm(self.blocks(x)))


def loss_on(model, windows):
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def train(model, windows, steps, batch):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, betas=(0.9, 0.99), weight_decay=0.1)
    rising = max(steps // 20, 1)
    warm_up = lr_scheduler.LinearLR(optimizer, 1 / rising, total_iters=rising)
    decay = lr_scheduler.CosineAnnealingLR(optimizer, max(steps - rising, 1), eta_min=1e-4)
    schedule = lr_scheduler.SequentialLR(optimizer, [warm_up, decay], [rising])
    for step in range(1, steps + 1):
        loss = loss_on(model, windows[torch.randint(len(windows), (batch,))])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 200 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="its last tenth is held out")
    sizes = {"layers": 4, "heads": 4, "width": 128, "context": 64, "batch": 12, "steps": 2000}
    for name, default in {**sizes, "sample": 500, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args(argv)

    text = args.text.read_text(encoding="utf-8")
    if len(text) // 10 <= args.context:
        parser.error(f"the text needs at least {10 * (args.context + 1)} characters")
    alphabet = sorted(set(text))
    codes = {character: code for code, character in enumerate(alphabet)}
    data, cut = torch.tensor([codes[each] for each in text]), len(text) * 9 // 10

    torch.manual_seed(args.seed)
    model = GPT(len(alphabet), args.context, args.layers, args.heads, args.width)
    train(model, data[:cut].unfold(0, args.context + 1, 1), args.steps, args.batch)
    held_out = data[cut:].unfold(0, args.context + 1, args.context)
    with torch.no_grad():
        total = sum(loss_on(model, part).item() * len(part) for part in held_out.split(64))
    print(f"validation loss {total / len(held_out):.3f}")

    def step(tokens, window):
        # Positions shift as the window slides, so keys and values cannot be kept.
        window = tokens if window is None else torch.cat([window, tokens], 1)[:, -args.context :]
        return model(window), window

    drawn = decoding.sample(step, held_out[:1, :-1], args.sample, temperature=0.8)
    print("".join(alphabet[code] for code in drawn.tokens[0].tolist()))


if __name__ == "__main__":
    main()
