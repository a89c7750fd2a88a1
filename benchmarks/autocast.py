"""Train gpt on text in float32 and under `autocast` to bfloat16, from the same seed."""

from llvmlite import binding

from benchmarks import command
from benchmarks.scripts.timing import compare

_DOT_PRODUCTS = "avx512bf16", "amx-bf16", "bf16"
_LEGEND = """\
Ratio: to Rushlight in float32. Final loss: the mean of the last ten steps.
This processor's bfloat16 dot products: {}."""


def main() -> None:
    options = command.parse(
        __doc__,
        quick="run once with fewer steps",
        contenders=["rushlight-plain", "rushlight-bfloat16"],
    )
    table = compare(["text"], options, lambda each: each.name == "rushlight-plain")
    features = binding.get_host_cpu_features()
    command.show(table, _LEGEND.format(", ".join(filter(features.get, _DOT_PRODUCTS)) or "none"))


if __name__ == "__main__":
    main()
