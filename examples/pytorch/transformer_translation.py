"""An encoder-decoder Transformer that learns to reverse sequences of varying length."""

import argparse
import tempfile
from pathlib import Path

import torch
from torch import nn

PAD, START, END, FIRST_SYMBOL = range(4)


class Translator(nn.Module):
    def __init__(self, vocabulary, longest, width, heads, layers, dropout):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width, padding_idx=PAD)
        self.source_positions = nn.Embedding(longest, width)
        self.target_positions = nn.Embedding(longest + 1, width)
        self.transformer = nn.Transformer(
            d_model=width,
            nhead=heads,
            num_encoder_layers=layers,
            num_decoder_layers=layers,
            dim_feedforward=2 * width,
            dropout=dropout,
            batch_first=True,
        )
        self.output = nn.Linear(width, vocabulary)

    def embed(self, sequences, positions):
        return self.tokens(sequences) + positions.weight[: sequences.size(1)]

    def forward(self, source, target):
        padding = source == PAD
        causal = nn.Transformer.generate_square_subsequent_mask(target.size(1), target.device)
        hidden = self.transformer(
            self.embed(source, self.source_positions),
            self.embed(target, self.target_positions),
            tgt_mask=causal,
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
            tgt_is_causal=True,
        )
        return self.output(hidden)

    @torch.no_grad()
    def translate(self, source):
        """Decode greedily, with padding after the end."""
        target = torch.full((len(source), 1), START, device=source.device)
        for _ in range(source.size(1) + 1):
            is_over = (target == END).any(dim=1)
            best = self(source, target)[:, -1].argmax(dim=-1).masked_fill(is_over, PAD)
            target = torch.cat([target, best.unsqueeze(1)], dim=1)
        return target


def make_batch(size, longest, vocabulary, device):
    """Sources are padded at the front and targets at the back."""
    lengths = torch.randint(2, longest + 1, (size, 1))
    symbols = torch.randint(FIRST_SYMBOL, vocabulary, (size, longest))
    symbols[torch.arange(longest) >= lengths] = PAD
    target = torch.cat([torch.full((size, 1), START), symbols, torch.full((size, 1), PAD)], dim=1)
    return symbols.flip(1).to(device), target.scatter(1, lengths + 1, END).to(device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", type=int, default=13)
    parser.add_argument("--longest", type=int, default=6)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--dropout", type=float, default=0.05)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--lr", type=float, default=0.005)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    sizes = args.vocabulary, args.longest, args.width, args.heads, args.layers
    model = Translator(*sizes, args.dropout).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
    criterion = nn.CrossEntropyLoss(ignore_index=PAD)

    for step in range(1, args.steps + 1):
        source, target = make_batch(args.batch_size, args.longest, args.vocabulary, device)
        logits = model(source, target[:, :-1])
        loss = criterion(logits.flatten(0, 1), target[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}, loss {loss.item():.4f}")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "translator.pt")
        torch.save(model.state_dict(), path)
        reloaded = Translator(*sizes, args.dropout).to(device)
        reloaded.load_state_dict(torch.load(path, map_location=device))

    source, target = make_batch(args.batch_size, args.longest, args.vocabulary, device)
    translation = reloaded.eval().translate(source)
    with torch.no_grad():
        trained, restored = (each.eval()(source, target[:, :-1]) for each in (model, reloaded))
    for pair in zip(source[:3].tolist(), translation[:3].tolist(), strict=True):
        print(*([token for token in each if token >= FIRST_SYMBOL] for each in pair), sep=" -> ")
    print(f"accuracy: {(translation == target).all(dim=1).float().mean().item():.4f}")
    print(f"reload_difference: {(trained - restored).abs().max().item():.3g}")


if __name__ == "__main__":
    main()
