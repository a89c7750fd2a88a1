"""A home that cannot be written, and paths with spaces and accents."""

import os

import pytest

from support.children import python

AWKWARD = "données d'été #1 ?%20 [é] 模型"
#: Permissions do not bind the superuser until it gives up the right to override them.
AS_ANYONE = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
TRAIN = "train", "mlp", "--data", "prix d'été.csv", "--target", "prix"

SCRIPT = """
    import rushlight as rl
    from support.small_training import trained

    rl.save({"digest": trained(0), "é": rl.arange(3)}, "poids finaux é.pt")
    print(rl.load("poids finaux é.pt")["digest"])
"""


@pytest.mark.usefixtures("engine")
def test_a_read_only_home(tmp_path):
    (home := tmp_path / "home").mkdir(0o555)
    unset = dict.fromkeys(["RUSHLIGHT_CACHE_DIR", "XDG_CACHE_HOME"])
    # PoCL lists no device unless it has somewhere to keep its own kernels.
    variables = unset | {"HOME": home, "POCL_CACHE_DIR": tmp_path / "pocl"}
    found = python("-c", SCRIPT, cwd=tmp_path, before=AS_ANYONE, **variables)
    assert not any(home.iterdir())
    assert found == python("-c", SCRIPT, cwd=tmp_path)


@pytest.mark.usefixtures("engine")
def test_a_script_among_awkward_names(tmp_path):
    (folder := tmp_path / AWKWARD).mkdir()
    cold, warm = (python("-c", SCRIPT, cwd=folder, RUSHLIGHT_CACHE_DIR=folder) for _ in range(2))
    assert cold == warm


def test_the_trainer_resumes_among_awkward_names_with_a_read_only_home(tmp_path):
    (folder := tmp_path / AWKWARD).mkdir()
    (home := folder / "home").mkdir(0o555)
    rows = [f"{n % 7},{n % 5},{n % 7 * 1.5 + n % 5}" for n in range(200)]
    (folder / "prix d'été.csv").write_text("\n".join(["pièces,âge,prix", *rows]), "utf-8")
    options = {"cwd": folder, "before": AS_ANYONE, "HOME": home, "RUSHLIGHT_CACHE_DIR": None}
    command = "-m", "rushlight", *TRAIN, "--save-dir", folder / AWKWARD, "--num-passes"
    python(*command, 1, **options)
    assert "esum" in python(*command, 2, "--resume", **options)
    assert list(folder.rglob("run.db"))
    assert not any(home.iterdir())
