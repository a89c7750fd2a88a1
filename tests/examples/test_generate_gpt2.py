"""distilgpt2 with a key-value cache, against a plain PyTorch model and search without one."""

import math

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer

from examples import generate_gpt2

MODEL, PROMPT = "distilbert/distilgpt2", "Thank you for reading, and"
LAYERS, HEADS, END = 6, 12, 50256


def next_log_probabilities(weights, tokens):
    def parameters(name):
        return weights[f"transformer.{name}.weight"], weights.get(f"transformer.{name}.bias")

    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], *parameters(name))

    def dense(x, name):
        weight, bias = parameters(name)
        return x @ weight + bias

    (words, _), (places, _), length = parameters("wte"), parameters("wpe"), tokens.shape[1]
    x, future = words[tokens] + places[:length], torch.full((length, length), -math.inf).triu(1)
    for layer in (f"h.{n}" for n in range(LAYERS)):
        parts = dense(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn").chunk(3, -1)
        q, k, v = (each.unflatten(-1, (HEADS, -1)) for each in parts)
        scores = torch.einsum("bqhe,bkhe->bhqk", q, k) / math.sqrt(q.shape[-1]) + future
        mixed = torch.einsum("bhqk,bkhe->bqhe", scores.softmax(-1), v).flatten(2)
        x = x + dense(mixed, f"{layer}.attn.c_proj")
        hidden = F.gelu(dense(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc"), approximate="tanh")
        x = x + dense(hidden, f"{layer}.mlp.c_proj")
    return (norm(x[:, -1], "ln_f") @ words.T).log_softmax(-1)


def search(weights, prompt, width, limit):
    beams, finished = [(0.0, [])], []
    for length in range(1, limit + 1):
        rows = next_log_probabilities(weights, torch.tensor([prompt + new for _, new in beams]))
        longer = [
            (total + row[token].item(), [*new, token])
            for (total, new), row in zip(beams, rows, strict=True)
            for token in row.topk(width + 1).indices.tolist()
        ]
        longer.sort(reverse=True)
        ended = [each for each in longer[:width] if each[1][-1] == END or length == limit]
        finished += [(total / length, new) for total, new in ended]
        beams = [each for each in longer if each[1][-1] != END][:width]
    return max(finished)[1]


def test_beam_search_gives_the_tokens_that_pytorch_does(capsys):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    prompt = tokenizer.encode(PROMPT).ids
    wanted = search(weights, prompt, width=3, limit=8)
    assert wanted != search(weights, prompt, width=1, limit=8), "greedy decoding would pass"
    assert generate_gpt2.main([PROMPT, "--beams=3", "--tokens=8"]) == wanted
    assert capsys.readouterr().out == PROMPT + tokenizer.decode(wanted) + "\n"
