import pytest

import rushlight as rl
from rushlight.train import Trainer
from rushlight.train._recipes._text_job import windows
from rushlight.train._recipes.gpt import Transformer


def test_streams_go_on_from_batch_to_batch():
    inputs, targets = windows(b"abcdefg", 2, streams=2)
    assert [bytes(each) for each in inputs] == [b"\na", b"de", b"bc", b"f\0"]
    assert targets.tolist() == [[*b"ab"], [*b"ef"], [*b"cd"], [*b"g", -100]]


def test_the_cache_changes_no_logit():
    rl.manual_seed(0)
    model, tokens, cache = Transformer(8, 2, 2, 4, 0.0), rl.randint(256, (2, 7)), None
    for end, start in enumerate([0, 0, 0, 0, 2, 2, 4], 1):
        logits, cache = model.step(tokens[:, end - 1 : end], cache)
        assert rl.allclose(logits[:, -1], model(tokens[:, start:end])[:, -1], atol=1e-5)


@pytest.mark.parametrize(("job", "carries"), [("lstm", True), ("gpt", False)])
def test_learns_a_text_and_goes_on_past_its_context(job, carries, tmp_path):
    (data := tmp_path / "a.txt").write_bytes(("abcdé\r\n" * 400).encode("utf-16"))
    flags = {"save_dir": tmp_path / "run", "prompt": "ab", "length": 12}
    sizes = {"config_args": "width=32,layers=1,context=8", "batch_size": 8, "num_passes": 2}
    Trainer(job, data=data, prev_batch_state=carries, **sizes, **flags).train()
    assert Trainer(job, top_k=1, **flags).generate() == ["abcdé\nabcdé\n"]
    assert Trainer(job, beam_size=2, **flags).generate()[0] == "abcdé\nabcdé\n"
    data.write_text("abcdé\ndcba\n", "utf-8")
    usual, odd = Trainer(job, **flags).predict(data)
    assert usual["bits_per_byte"] < 1 < odd["bits_per_byte"]
