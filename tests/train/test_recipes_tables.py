import random

import pytest

from rushlight.train import JobError, Trainer
from rushlight.train._checkpoint import read


def table():
    rng, rows = random.Random(0), [["user", "item", "size", "rating", "kind"]]
    for n in range(120):
        item, size = rng.choice(["tea", "café", "jam"]), round(rng.uniform(0, 9), 2)
        rating, kind = 1000 + 50 * size, "Grand é" if size > 4.5 else "none"
        rows.append([f"u{n % 7}", item, "" if n % 30 == 0 else str(size), f"{rating:.1f}", kind])
    return rows


def written(path, rows, delimiter=",", end="\n", encoding="utf-8", above=""):
    path.write_bytes((above + "".join(delimiter.join(x) + end for x in rows)).encode(encoding))
    return path


@pytest.mark.parametrize("job", ["mlp", "recommender"])
def test_variants_of_a_file_give_the_same_model(job, tmp_path):
    def weights(path):
        model = Trainer(job, data=path, target="rating", num_passes=1).train().model
        return [each.tolist() for each in model.parameters()]

    clean, rng = weights(written(tmp_path / "clean.csv", table())), random.Random(1)
    for delimiter in ",;\t;":
        order, gap = rng.sample(range(5), 5), rng.choice(["", "NA", "n/a"])
        mark, shape = "," if delimiter == ";" else ".", rng.choice(["{}", '"{}"', " {} "])
        rows = [[shape.format(x[at].replace(".", mark) or gap) for at in order] for x in table()]
        end, above = rng.choice(["\n", "\r\n"]), rng.choice(["", "Sales report\n\n"])
        encoding = rng.choice(["utf-8-sig", "utf-16", "cp1252"])
        assert weights(written(tmp_path / "v.csv", rows, delimiter, end, encoding, above)) == clean


def test_predictions_match_columns_by_name_and_keep_every_row(tmp_path):
    data, flags = written(tmp_path / "a.csv", table()), {"save_dir": tmp_path / "run"}
    Trainer("mlp", data=data, target="kind", num_passes=8, **flags).train()
    data.unlink()
    rows = [["Size", "more", "rating", "item", "user"], ["9", "x", "1450", "new", "u1"]]
    rows += [[""] * 5, ["0.5", "y", "1025", "tea", ""]]
    first, _, last = Trainer("mlp", **flags).predict(written(data, rows))
    assert (first["prediction"], last["prediction"]) == ("Grand é", "none")
    with pytest.raises(JobError, match="no column is named 'size'"):
        Trainer("mlp", **flags).predict(written(data, [each[1:] for each in rows]))


def test_a_regression_is_in_the_units_of_its_target(tmp_path):
    trainer = Trainer("mlp", data=written(tmp_path / "a.csv", table()), target="rating")
    assert 1 < trainer.train().metrics["validation"]["rmse"] < 50
    assert all(950 < row["prediction"] < 1500 for row in trainer.predict(tmp_path / "a.csv"))


def test_a_slip_among_numbers_is_named(tmp_path):
    rows = table()
    rows[5][2] = "3.o"
    with pytest.raises(JobError, match=r"line 6, column 'size': '3\.o'"):
        Trainer("mlp", data=written(tmp_path / "a.csv", rows), target="kind").train()


def test_strangers_get_the_mean_rating(tmp_path):
    trainer = Trainer("recommender", data=written(tmp_path / "a.csv", table()), validation_split=0)
    trainer.train()
    rows = trainer.predict(written(tmp_path / "b.csv", [["item", "user"], ["new", "007"]]))
    mean = sum(float(each[3]) for each in table()[1:]) / 120
    assert rows == [{"user": "007", "item": "new", "prediction": pytest.approx(mean)}]


@pytest.mark.parametrize("spelling", ["TEA", "tea.", "\uff54ea"])
def test_categories_that_look_alike_are_reported(spelling, tmp_path, capsys):
    rows = table()
    rows[5][1] = spelling
    data = written(tmp_path / "a.csv", rows)
    Trainer("mlp", data=data, target="kind", num_passes=1, validation_split=0).train()
    assert f"count as different: 'tea', {spelling!r}" in "".join(capsys.readouterr())


def tuned(job, folder, old, **flags):
    """What a job had learnt from the table, and what it has after other rows with `flags`."""
    data, once = written(folder / "a.csv", table()), {"num_passes": 1, "capture": False}
    Trainer(job, data=data, target=old, save_dir=folder / "old", **once).train()
    header, *rows = table()
    written(data, [[*header, "mood"], *([*x, f"m{len(x[3]) + len(x[1])}"] for x in rows[:40:-1])])
    flags |= {"init_model_path": folder / "old", "save_dir": folder / "new"}
    Trainer(job, data=data, **once, **flags).train()
    return (read(folder / each / "pass-00001").state["job"] for each in ("old", "new"))


def test_a_new_head_keeps_the_columns(tmp_path):
    old, new = tuned("mlp", tmp_path, "kind", target="mood", reinit=["head"])
    assert (new["features"], new["classes"]) == (old["features"], ["m10", "m9"])
    with pytest.raises(JobError, match=r"takes 'size' as an input.*--reinit body\.0"):
        tuned("mlp", tmp_path / "old", "kind", target="size", reinit=["head"])


def test_a_new_first_layer_keeps_the_target(tmp_path):
    old, new = tuned("mlp", tmp_path, "rating", reinit=["body.0"])
    assert new["target"] == old["target"]
    assert len(new["features"]) == len(old["features"]) + 1


def test_a_new_table_keeps_the_other_s_rows(tmp_path):
    old, new = tuned("recommender", tmp_path, "rating", reinit=["users"])
    assert {name for name in old if old[name] != new[name]} == {"users"}
