import subprocess
import sys

from idx_files import write_dataset

SCRIPT = """
import torch
import torchvision
import torchvision.transforms.functional as TF
from torchvision import datasets, models
from torchvision.datasets.folder import default_loader
from torchvision.datasets.utils import check_integrity
from torchvision.io import read_image
from torchvision.models.resnet import BasicBlock
from torchvision.transforms import transforms, v2
from torchvision.utils import save_image

torch.manual_seed(0)
steps = [transforms.RandomHorizontalFlip(), transforms.ToTensor(), v2.Normalize([0.2], [0.3])]
train = datasets.FashionMNIST(".", transform=transforms.Compose(steps))
test = datasets.FashionMNIST(".", train=False, transform=transforms.Compose(steps[1:]))
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, len(train.classes)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for images, labels in torch.utils.data.DataLoader(train, 20, shuffle=True, num_workers=2):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
images, labels = next(iter(torch.utils.data.DataLoader(test, 10)))
save_image(images, "sheet.png", nrow=5, normalize=True)
assert torch.equal(read_image("sheet.png"), TF.pil_to_tensor(default_loader("sheet.png")))
print((model(images).argmax(1) == labels).sum().item(), *read_image("sheet.png").shape)
"""


def test_a_torchvision_script_runs_unchanged(tmp_path):
    (folder := tmp_path / "FashionMNIST/raw").mkdir(parents=True)
    write_dataset(folder, train=200)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "rushlight", "run", "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stderr, done.stdout) == ("", "10 3 62 152\n")
