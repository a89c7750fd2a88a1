import torch
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose
from safetensors.torch import load_file

import rushlight as rl
from examples import finetune_resnet as example
from support.resnet_reference import resnet_logits


def test_pretrained_logits_match_pytorch():
    data = example.FashionSample(None, transform=example.preparation(224))
    images = rl.stack([data[0][0], data[1][0]])
    state = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    with rl.no_grad():
        found = example.pretrained().eval()(images)
    assert_allclose(found, resnet_logits(state, torch.tensor(images.numpy())), rtol=0, atol=1e-3)


def test_fine_tuning_on_a_folder_of_images(tmp_path, capsys):
    sample = example.FashionSample(None)
    for index in range(1000):
        image, target = sample[index]
        if (name := sample.classes[target]) in ("Trouser", "Sneaker", "Bag"):
            (tmp_path / name).mkdir(exist_ok=True)
            image.save(tmp_path / name / f"{index}.png")
    example.main(["--data", str(tmp_path), "--images", "240", "--side", "32", "--epochs", "3"])
    assert float(capsys.readouterr().out.split()[-1]) > 0.85
