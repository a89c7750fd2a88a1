"""Continue a text with GPT-2 and a key-value cache. Needs huggingface-hub and tokenizers>=1."""

import argparse
import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import decoding, nn


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn, self.mlp = nn.Module(), nn.Module()  # named as in the checkpoint
        self.attn.c_attn, self.attn.c_proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp.c_fc, self.mlp.c_proj = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x, past):
        mixed = self.attn.c_attn(self.ln_1(x)).unflatten(2, (3, self.heads, -1))
        q, k, v = mixed.permute(2, 0, 3, 1, 4)
        if past is not None:  # then there is one new token, which may see all the others
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=past is None)
        x = x + self.attn.c_proj(y.transpose(1, 2).flatten(2))
        x = x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))
        return x, (k, v)


class GPT2(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config["n_embd"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.ModuleList(Block(width, config["n_head"]) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens, cache):
        """The next token's logits, and each block's keys and values so far."""
        start = cache[0][0].shape[2] if cache else 0
        x = self.wte(tokens) + self.wpe.weight[start : start + tokens.shape[1]]
        cache = cache or [None] * len(self.h)
        for layer, block in enumerate(self.h):
            x, cache[layer] = block(x, cache[layer])
        return F.linear(self.ln_f(x[:, -1]), self.wte.weight), cache


def load(name):
    model = GPT2(json.loads(Path(hf_hub_download(name, "config.json")).read_bytes()))
    stored = torch.load(hf_hub_download(name, "model.safetensors"))
    weights = {key.removeprefix("transformer."): value for key, value in stored.items()}
    # The checkpoint holds the linear layers' weights transposed.
    model.load_state_dict(
        {k: weights[k].t() if ".c_" in k else weights[k] for k in model.state_dict()}
    )
    return model.eval(), Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper opened the door and")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=50)
    parser.add_argument("--beams", type=int, help="search with so many beams instead of sampling")
    args = parser.parse_args(argv)

    model, tokenizer = load(args.model)
    end = tokenizer.token_to_id("<|endoftext|>")
    prompt = torch.tensor([tokenizer.encode(args.prompt).ids or [end]])
    if prompt.shape[1] + args.tokens > model.wpe.num_embeddings:
        parser.error(f"the model takes {model.wpe.num_embeddings} tokens at most, with the prompt")
    if args.beams:
        found = decoding.beam_search(model, prompt, args.tokens, end_token=end, width=args.beams)
    else:
        found = decoding.sample(model, prompt, args.tokens, end_token=end, top_k=50, top_p=0.95)
    tokens = found.tokens.flatten().tolist()
    print(args.prompt + tokenizer.decode(tokens))
    return tokens


if __name__ == "__main__":
    main()
