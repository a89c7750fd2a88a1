"""A variational autoencoder, a DCGAN and a depthwise-convolution network."""

from types import ModuleType
from typing import Any

from benchmarks.modes import Plain
from benchmarks.workloads import Step, Workload

_NOISE = 100


def _vae(framework: ModuleType) -> Any:
    """(batch, 784) -> the reconstruction, and the mean and log-variance of 20 latent values."""
    nn, functional = framework.nn, framework.nn.functional

    class VAE(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = nn.Linear(784, 400)
            self.mean, self.log_variance = nn.Linear(400, 20), nn.Linear(400, 20)
            self.decoder = nn.Sequential(
                nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784), nn.Sigmoid()
            )

        def forward(self, x: Any) -> Any:
            hidden = functional.relu(self.encoder(x))
            mean, log_variance = self.mean(hidden), self.log_variance(hidden)
            deviation = framework.exp(0.5 * log_variance)
            latent = mean + framework.randn_like(deviation) * deviation
            return self.decoder(latent), mean, log_variance

    return VAE()


def _vae_loop(workload: Workload, mode: Plain) -> Step:
    framework = mode.framework
    model = mode.place(workload.model(framework))
    optimizer = workload.optimizer(framework, mode.parameters(model))
    losses = []

    @mode.forward
    def loss_of(x: Any) -> Any:
        pixels, mean, log_variance = model(x)
        error = framework.nn.functional.binary_cross_entropy(pixels, x, reduction="sum")
        return error + 0.5 * framework.sum(mean.pow(2) + log_variance.exp() - log_variance - 1)

    def step(x: Any, _: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_of(x)
        loss.backward()
        losses.append(loss.item())
        optimizer.step()
        return loss

    return step


def _dcgan(framework: ModuleType) -> Any:
    """A generator of (batch, 1, 28, 28) from (batch, 100, 1, 1), and its discriminator."""
    nn = framework.nn

    def up(inputs: int, outputs: int, *geometry: int) -> list[Any]:
        convolution = nn.ConvTranspose2d(inputs, outputs, *geometry, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]

    def down(inputs: int, outputs: int, *geometry: int) -> list[Any]:
        convolution = nn.Conv2d(inputs, outputs, *geometry, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True)]

    generator = nn.Sequential(
        *up(_NOISE, 144, 4),
        *up(144, 72, 3, 2, 1),
        *up(72, 36, 4, 2, 1),
        nn.ConvTranspose2d(36, 1, 4, 2, 1, bias=False),
        nn.Tanh(),
    )
    discriminator = nn.Sequential(
        nn.Conv2d(1, 36, 4, 2, 1, bias=False),
        nn.LeakyReLU(0.2, inplace=True),
        *down(36, 72, 4, 2, 1),
        *down(72, 144, 3, 2, 1),
        nn.Conv2d(144, 1, 4, bias=False),
        nn.Sigmoid(),
        nn.Flatten(0),
    )
    return nn.ModuleList([generator, discriminator])


def _dcgan_loop(workload: Workload, mode: Plain) -> Step:
    framework = mode.framework
    networks = mode.place(workload.model(framework))
    generate, judge = map(mode.forward, networks)
    for_generator, for_discriminator = (
        workload.optimizer(framework, mode.parameters(network)) for network in networks
    )
    criterion = framework.nn.BCELoss()

    def step(x: Any, _: Any) -> Any:
        real = framework.ones(len(x), device=x.device)
        fakes = generate(framework.randn(len(x), _NOISE, 1, 1, device=x.device))

        for_discriminator.zero_grad()
        on_real = criterion(judge(mode.images(2 * x - 1)), real)
        on_real.backward()
        on_fakes = criterion(judge(fakes.detach()), framework.zeros_like(real))
        on_fakes.backward()
        for_discriminator.step()

        for_generator.zero_grad()
        unconvincing = criterion(judge(fakes), real)
        unconvincing.backward()
        for_generator.step()
        return on_real + on_fakes + unconvincing

    return step


def _depthwise(framework: ModuleType) -> Any:
    """Inverted residual blocks, as in MobileNetV2: (batch, 3, 56, 56) -> (batch, 37)."""
    nn = framework.nn

    def conv_norm(inputs: int, outputs: int, window: int, stride: int = 1, groups: int = 1) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False),
            nn.BatchNorm2d(outputs),
        )

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int, window: int, stride: int) -> None:
            super().__init__()
            wide = 3 * inputs
            self.has_shortcut = stride == 1
            self.layers = nn.Sequential(
                conv_norm(inputs, wide, 1),
                nn.ReLU6(inplace=True),
                conv_norm(wide, wide, window, stride, groups=wide),
                nn.ReLU6(inplace=True),
                conv_norm(wide, outputs, 1),
            )

        def forward(self, x: Any) -> Any:
            return x + self.layers(x) if self.has_shortcut else self.layers(x)

    return nn.Sequential(
        conv_norm(3, 20, 3, stride=2),
        nn.ReLU6(inplace=True),
        Block(20, 20, 3, stride=1),
        Block(20, 36, 3, stride=2),
        Block(36, 36, 3, stride=1),
        Block(36, 56, 5, stride=2),
        Block(56, 56, 5, stride=1),
        conv_norm(56, 200, 1),
        nn.ReLU6(inplace=True),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(200, 37),
    )


VAE = Workload(
    name="vae",
    model=_vae,
    optimizer_name="Adam",
    optimizer_options={"lr": 1e-3},
    input_shape=(100, 784),
    classes=1,
    has_pixels=True,
    loop=_vae_loop,
    is_capturable=False,
)
DCGAN = Workload(
    name="dcgan",
    model=_dcgan,
    optimizer_name="Adam",
    optimizer_options={"lr": 2e-4, "betas": (0.5, 0.999)},
    input_shape=(50, 1, 28, 28),
    classes=1,
    has_pixels=True,
    loop=_dcgan_loop,
)
DEPTHWISE = Workload(
    name="depthwise",
    model=_depthwise,
    optimizer_name="SGD",
    optimizer_options={"lr": 0.01, "momentum": 0.9, "weight_decay": 4e-5},
    input_shape=(24, 3, 56, 56),
    classes=37,
)
