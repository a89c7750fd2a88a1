"""`rushlight run`. The real PyTorch is installed, so a process that misses the alias finds it."""

import subprocess
import sys
import textwrap

import pytest

from rushlight.cli import main


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments, command=("script.py",)):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        words = [sys.executable, "-m", "rushlight", "run", *command, *arguments]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def output_of(process):
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.splitlines()


def test_every_style_of_import(run):
    source = """
        import torch.nn.functional as F
        import torch, torch.backends.cudnn as cudnn, torch._dynamo
        from torch import nn, optim
        from torch.autograd import Variable
        from torch.cuda.amp import GradScaler
        from torch.nn.modules.linear import Linear
        from torch.nn.modules.pooling import AdaptiveAvgPool2d
        from torch.optim.adamw import AdamW
        from torch.optim.optimizer import Optimizer
        from torch.nn.utils.weight_norm import WeightNorm
        assert callable(nn.utils.weight_norm)
        import rushlight
        assert torch.Tensor is rushlight.Tensor and nn is rushlight.nn and Linear is nn.Linear
        assert F is torch.nn.functional and F.linear is rushlight.nn.functional.linear
        assert nn.__spec__.name == "rushlight.nn"
        assert torch.__version__ >= "2.9" and torch.__version__ < (3, 0)
        torch._dynamo.config.suppress_errors = True
        torch._inductor.config.triton.cudagraphs = False
        assert torch.compiler.disable(len) is len and not torch.compiler.is_compiling()
        print(torch.tensor([1, 2]).sum().item())
    """
    assert output_of(run(source)) == ["3"]


@pytest.mark.parametrize("command", [("script.py",), ("-m", "script")])
def test_the_script_is_run_as_python_would(run, tmp_path, command):
    (tmp_path / "neighbour.py").write_text("import torch")
    source = """
        import sys, neighbour
        print(__name__, sys.argv[1:], sys.modules["__main__"].__file__ == __file__)
        print(neighbour.torch.Tensor.__module__)
        sys.exit(7)
    """
    process = run(source, "--help", "-m", "a b", "--", "é", command=command)
    assert process.returncode == 7
    assert process.stdout.splitlines() == [
        "__main__ ['--help', '-m', 'a b', '--', 'é'] True",
        "rushlight.tensor.core",
    ]


def test_the_alias_holds_in_children(run):
    source = """
        import multiprocessing, os, subprocess, sys
        import torch

        def report():
            print(torch.Tensor.__module__, flush=True)

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                child = multiprocessing.get_context(method).Process(target=report)
                child.start()
                child.join()
            command = [sys.executable, "-c", "import script; script.report()"]
            ours = os.path.dirname(os.path.dirname(torch.__file__))
            subprocess.run(command)
            subprocess.run(command, env={"PYTHONPATH": ours})
            os.system(f'"{sys.executable}" -c "{command[2]}"')
    """
    assert output_of(run(source)) == ["rushlight.tensor.core"] * 6


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("torch.quantize_per_tensor", "AttributeError"),
        ("torch.nn.functional.conv_tbc", "AttributeError"),
        ("torch.ones(1).q_scale()", "AttributeError"),
        ("import torch.fx", "ModuleNotFoundError"),
        ("import torch.engine", "ModuleNotFoundError"),
        ("from torch.nn import CrossMapLRN2d", "ImportError"),
    ],
)
def test_a_missing_name_says_that_it_is_not_built(run, line, error):
    process = run(f"import torch\n{line}")
    assert process.returncode == 1
    assert process.stderr.splitlines()[1].endswith('script.py", line 2, in <module>')
    assert f"\n{error}: " in process.stderr
    assert "not built yet" in process.stderr.splitlines()[-1]


def test_a_library_that_needs_pytorch_is_named(run, tmp_path):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "needy.py").write_text(
        "try:\n    import torch._C\nexcept ImportError as e:\n    raise OSError('no') from e"
    )
    process = run("import sys; sys.path.append('site-packages'); import needy")
    assert "the library needy needs parts of the real PyTorch" in process.stderr


def test_the_script_s_own_error_gets_no_advice(run):
    process = run("import torch; [].size")
    assert process.stderr.endswith("AttributeError: 'list' object has no attribute 'size'\n")


def test_a_missing_script_is_one_line(capsys, tmp_path):
    assert main(["run", str(absent := tmp_path / "absent.py")]) == 1
    assert capsys.readouterr().err == f"rushlight: error: {absent}: No such file or directory\n"


def test_helper_modules_and_private_names(run):
    source = """
        import torch, torch.utils.model_zoo
        from torch.functional import F
        from torch.nn.common_types import _size_2_t
        from torch.nn.modules.rnn import RNNCellBase
        from torch.profiler import ProfilerActivity, record_function
        from torch.types import Device
        from torch.utils.hooks import RemovableHandle

        class Twice(torch.jit.ScriptModule):
            @torch.jit.script_method
            def forward(self, x: torch.Tensor, size: _size_2_t = 1, device: Device = None):
                return F.relu(x) * 2

        with torch.autograd.profiler.profile(enabled=False), record_function("step"):
            with torch.cpu.amp.autocast():
                print((torch.eye(2) @ torch.eye(2)).dtype is torch.bfloat16)
        torch.cpu.synchronize()
        torch._assert(torch.cpu.is_available(), "there is a processor")
        weights = [torch.ones(1), Twice()(torch.ones(2))]
        torch._foreach_mul_(weights, [2, 3])
        torch._foreach_add_(weights, torch._foreach_neg(weights), alpha=0.5)
        torch._foreach_addcmul_(weights, weights, weights, [1, -1])
        print([each.tolist() for each in torch._foreach_maximum(weights, -5)])
        try:
            torch.profiler.profile(activities=[ProfilerActivity.CPU])
        except NotImplementedError as error:
            print(str(error).split()[-1])
    """
    assert output_of(run(source)) == ["True", "[[2.0], [-5.0, -5.0]]", "rushlight.profile"]
