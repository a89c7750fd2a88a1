"""A word-level LSTM language model with tied weights, trained by a hand-written update."""

import argparse
import math
import random
from pathlib import Path

import torch
import torch.nn as nn
import torch.nn.functional as F

GRAMMAR = {
    "S": [["NP", "VP", "."]],
    "NP": [["the", "N"], ["a", "A", "N"]],
    "VP": [["V", "NP"], ["sleeps"]],
    "N": [["cat"], ["dog"], ["heron"], ["miller"]],
    "A": [["small"], ["grey"], ["hungry"]],
    "V": [["sees"], ["follows"], ["feeds"]],
}


def expand(symbol):
    if symbol not in GRAMMAR:
        return [symbol]
    return [word for part in random.choice(GRAMMAR[symbol]) for word in expand(part)]


class LanguageModel(nn.Module):
    def __init__(self, kind, words, width, layers, dropout):
        super().__init__()
        self.drop = nn.Dropout(dropout)
        self.embed = nn.Embedding(words, width)
        self.rnn = getattr(nn, kind)(width, width, layers, dropout=dropout)
        self.decode = nn.Linear(width, words)
        self.decode.weight = self.embed.weight
        nn.init.uniform_(self.embed.weight, -0.5, 0.5)

    def forward(self, ids, state):
        output, state = self.rnn(self.drop(self.embed(ids)), state)
        return F.log_softmax(self.decode(self.drop(output)).flatten(0, 1), dim=1), state


def detached(state):
    return state.detach() if isinstance(state, torch.Tensor) else tuple(map(detached, state))


def windows(columns, length):
    for start in range(0, len(columns) - 1, length):
        targets = columns[start + 1 : start + 1 + length]
        yield columns[start : start + len(targets)], targets.view(-1)


def perplexity(model, columns, length):
    model.eval()
    total, state = 0.0, None
    with torch.no_grad():
        for ids, targets in windows(columns, length):
            output, state = model(ids, state)
            total += F.nll_loss(output, targets, reduction="sum").item()
    return math.exp(total / columns[1:].numel())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="by default, sentences from a small grammar")
    parser.add_argument("--model", default="LSTM", choices=["LSTM", "GRU", "RNN"])
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--bptt", type=int, default=20)
    parser.add_argument("--lr", type=float, default=4.0)
    parser.add_argument("--save", default="language_model.pt")
    args = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")

    if args.text:
        words = args.text.read_text(encoding="utf-8").split()
    else:
        words = [word for _ in range(2000) for word in expand("S")]
    vocabulary = sorted(set(words))
    numbers = {word: number for number, word in enumerate(vocabulary)}
    ids = torch.tensor([numbers[word] for word in words[: len(words) // 16 * 16]])
    columns = ids.view(16, -1).t().contiguous().to(device)
    train, valid = columns.split([len(columns) - len(columns) // 10, len(columns) // 10])

    model = LanguageModel(args.model, len(vocabulary), 32, 2, 0.1).to(device)
    for _ in range(args.epochs):
        model.train()
        state = None
        for inputs, targets in windows(train, args.bptt):
            model.zero_grad()
            output, state = model(inputs, state)
            state = detached(state)
            F.nll_loss(output, targets).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.25)
            for parameter in model.parameters():
                parameter.data.add_(parameter.grad, alpha=-args.lr)

    trained = perplexity(model, valid, args.bptt)
    torch.save(model, args.save)
    model = torch.load(args.save, weights_only=False)
    model.rnn.flatten_parameters()
    reloaded = perplexity(model, valid, args.bptt)

    word, state, sample = valid[:1, :1].clone(), None, []
    with torch.inference_mode():
        for _ in range(30):
            output, state = model(word, state)
            chosen = torch.multinomial(output.squeeze().exp().cpu(), 1)[0]
            word.fill_(chosen)
            sample.append(vocabulary[chosen])
    print(" ".join(sample))
    print(f"vocabulary: {len(vocabulary)}")
    print(f"perplexity: {trained:.3f}")
    print(f"reload difference: {abs(trained - reloaded):.2e}")


if __name__ == "__main__":
    main()
