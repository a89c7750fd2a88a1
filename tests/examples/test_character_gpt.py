import math
from collections import Counter
from pydoc_data.topics import topics

import pytest

from examples import character_gpt


def test_it_learns_more_than_how_common_each_character_is(tmp_path, capsys):
    text = " ".join(" ".join(topics.values()).split())[:60_000]  # from Python's reference manual
    (tmp_path / "manual.txt").write_text(text, encoding="utf-8")
    sizes = "--layers=1 --heads=2 --width=64 --context=16 --batch=32 --steps=150 --sample=40"
    character_gpt.main([str(tmp_path / "manual.txt"), *sizes.split()])

    report, drawn = capsys.readouterr().out.splitlines()
    shares = [count / 6000 for count in Counter(text[-6000:]).values()]
    entropy = -sum(share * math.log(share) for share in shares)
    assert float(report.removeprefix("validation loss ")) < entropy - 0.3
    assert len(drawn) == 40
    assert len(set(drawn)) > 5


def test_a_short_text_is_refused(tmp_path, capsys):
    (tmp_path / "short.txt").write_text("To be", encoding="utf-8")
    with pytest.raises(SystemExit):
        character_gpt.main([str(tmp_path / "short.txt")])
    assert "at least 650 characters" in capsys.readouterr().err
