"""Fine-tune a ResNet-18 that was trained on ImageNet. Needs `pip install huggingface-hub`."""

import argparse
from pathlib import Path

from huggingface_hub import hf_hub_download

import rushlight as torch
import rushlight.nn.functional as F
from rushlight.utils.data import DataLoader, random_split
from rushlight.vision import datasets, models, transforms


def pretrained():
    """timm names ResNet's parameters as torchvision does."""
    model = models.resnet18()
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model.load_state_dict(torch.io.read(path))
    return model


def preparation(side):
    return transforms.Compose(
        [
            transforms.Resize(side),
            transforms.CenterCrop(side),
            transforms.Lambda(lambda image: image.convert("RGB")),
            transforms.ToTensor(),
            transforms.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        ]
    )


class FashionSample(datasets.FashionMNIST):
    """The 6,000 training images that come with Rushlight."""

    raw_folder = Path(torch.__file__).parent / "train" / "_sample"


@torch.no_grad()
def accuracy(model, data, device):
    model.eval()
    batches = ((x.to(device), y.to(device)) for x, y in DataLoader(data, batch_size=64))
    return sum((model(x).argmax(1) == y).sum().item() for x, y in batches) / len(data)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of images for each class (default: Fashion-MNIST)")
    parser.add_argument("--images", type=int, default=2560, help="the most to use; a fifth test")
    parser.add_argument("--side", type=int, default=64, help="ImageNet's is 224")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args(argv)

    torch.manual_seed(0)
    kind = datasets.ImageFolder if args.data else FashionSample
    data = kind(args.data, transform=preparation(args.side))
    used = min(args.images, len(data))
    test, train, _ = random_split(data, [used // 5, used - used // 5, len(data) - used])
    # Batch norm cannot train on a last batch of one image.
    loader = DataLoader(train, batch_size=32, shuffle=True, drop_last=len(train) > 32)

    model = pretrained()
    model.fc = torch.nn.Linear(model.fc.in_features, len(data.classes))
    optimizer = torch.optim.AdamW(model.to(args.device).parameters(), lr=1e-3)
    for epoch in range(1, args.epochs + 1):
        model.train()
        for images, labels in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(images.to(args.device)), labels.to(args.device)).backward()
            optimizer.step()
        print(f"accuracy after epoch {epoch}: {accuracy(model, test, args.device):.3f}")


if __name__ == "__main__":
    main()
