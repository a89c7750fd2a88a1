import hashlib
import io

import pytest
import torch

import rushlight as rl


def test_weights_by_address_are_fetched_once(server, tmp_path):
    torch.save({"bias": torch.ones(2)}, file := io.BytesIO())
    name = f"net-{hashlib.sha256(file.getvalue()).hexdigest()[:8]}.pth"
    server.files[f"/{name}?a=1"] = file.getvalue()
    for load in rl.hub.load_state_dict_from_url, rl.utils.model_zoo.load_url:
        assert load(f"{server.url}/{name}?a=1", check_hash=True)["bias"].tolist() == [1, 1]
    assert len(server.requests) == 1
    assert (tmp_path / "torch/hub/checkpoints" / name).is_file()


def test_a_file_is_replaced_only_by_one_that_verifies(server, tmp_path):
    server.files["/a"] = b"new"
    (path := tmp_path / "a").write_bytes(b"old")
    with pytest.raises(RuntimeError, match="sha256"):
        rl.hub.download_url_to_file(f"{server.url}/a", path, "0000")
    assert path.read_bytes() == b"old"
    rl.hub.download_url_to_file(f"{server.url}/a", path)
    assert path.read_bytes() == b"new"
