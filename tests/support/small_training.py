"""A short training run that shares nothing with others, not even a random generator."""

import hashlib

import rushlight as rl
import rushlight.nn.functional as F


def trained(seed):
    """A digest of the weights afterwards. Odd seeds capture the step."""
    generator, batch = rl.Generator().manual_seed(seed), 4 + seed % 3
    shapes = (8, 1, 3, 3), (8, 1, 3, 3), (8 * 36, 5)
    weights = [(rl.randn(each, generator=generator) / 4).requires_grad_() for each in shapes]
    optimizer = rl.optim.Adam(weights, 0.01)

    def step(images, labels):
        optimizer.zero_grad()
        x = F.conv2d(F.conv2d(images, weights[0]).relu(), weights[1], groups=8)
        x = x.flatten(2).mT
        x = F.scaled_dot_product_attention(x, x, x, is_causal=True)
        F.cross_entropy(x.flatten(1) @ weights[2], labels).backward()
        optimizer.step()

    run = rl.capture(step) if seed % 2 else step
    for _ in range(10):
        images = rl.randn(batch, 1, 10, 10, generator=generator)
        run(images, rl.randint(5, (batch,), generator=generator))
    return hashlib.sha256(str([each.tolist() for each in weights]).encode()).hexdigest()
