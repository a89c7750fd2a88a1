import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rushlight as rl
from rushlight.backends import register
from rushlight.backends.interface import built
from rushlight.settings import Settings
from rushlight.settings._fields import FIELDS
from rushlight.settings._file import MOST_BYTES, parse
from support.toy_devices import GPU, Listed, empty_registry

DOCS = Path(__file__).parents[2] / "docs" / "settings.md"

#: A setting, its spelling in a variable and in a file, and what is stored.
SPELLINGS = [
    ("default_device", "opencl:1", '"opencl:1"', "opencl:1"),
    ("default_dtype", "float64", "'float64'", rl.float64),
    ("memory_order", "f", '"F"', "F"),
    ("backend_priority", "OpenCL, cpu,opencl", '["opencl", "cpu"]', ("opencl", "cpu")),
    ("threads", "3", "3", 3),
    ("parallel_from", "4096", "4096", 4096),
    ("engine", "interpreted", '"interpreted"', "interpreted"),
    ("eager", "1", "true", True),
    ("panic", "NaN", '"nan"', "nan"),
    ("flush_denormals", "True", "true", True),
    ("cache_dir", "off", '"off"', None),
    ("disabled_cpu_features", "avx512, FMA", '"avx512,fma"', ("avx512", "fma")),
    ("debug", "off", "false", False),
]


@pytest.fixture
def local_file(monkeypatch, tmp_path):
    """Where `rushlight.toml` would be, in an empty working directory and with no variable set."""
    for variable in [each for each in os.environ if each.startswith("RUSHLIGHT_")]:
        monkeypatch.delenv(variable)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "rushlight.toml"


def test_every_setting_is_tested_and_documented():
    assert [name for name, *_ in SPELLINGS] == list(FIELDS) == list(Settings.__annotations__)
    assert [name for name in FIELDS if f"\n| `{name}` |" not in DOCS.read_text()] == []


@pytest.mark.parametrize(("name", "text", "toml", "value"), SPELLINGS)
def test_each_setting_comes_from_a_file_a_variable_or_code(
    monkeypatch, local_file, name, text, toml, value
):
    in_code = Settings()
    setattr(in_code, name, value)
    assert getattr(in_code, name) == value
    with monkeypatch.context() as patch:
        patch.setenv(f"RUSHLIGHT_{name.upper()}", text)
        assert repr(Settings()) == repr(in_code)
    local_file.write_text(f"{name} = {toml}")
    monkeypatch.setenv("RUSHLIGHT_CONFIG", str(local_file))
    assert repr(Settings()) == repr(in_code)


def test_code_beats_variables_which_beat_the_file(monkeypatch, local_file):
    local_file.write_text("threads = 2\neager = true\ndebug = true")
    monkeypatch.setenv("RUSHLIGHT_THREADS", "3")
    monkeypatch.setenv("RUSHLIGHT_EAGER", "off")
    monkeypatch.setenv("RUSHLIGHT_DEBUG", "")
    settings = Settings()
    assert (settings.threads, settings.eager, settings.debug) == (3, False, True)
    other = local_file.with_name("other.toml")
    other.write_text("threads = 4")
    settings.load(other)
    assert (settings.threads, settings.eager, settings.debug) == (4, False, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("engine", "fast"),
        ("threads", "-1"),
        ("threads", "1025"),
        ("eager", "2"),
        ("default_device", "cuda:"),
        ("default_device", "cuda:-1"),
        ("default_device", "auto:0"),
        ("default_device", "CUDA"),
        ("default_dtype", "int64"),
        ("memory_order", "K"),
        ("backend_priority", "cuda:0"),
        ("backend_priority", "cuda,auto"),
    ],
)
def test_a_bad_value_is_refused_by_name(monkeypatch, name, text):
    with pytest.raises(ValueError, match=f"settings.{name} cannot be"):
        setattr(rl.settings, name, text)
    monkeypatch.setenv(f"RUSHLIGHT_{name.upper()}", text)
    with pytest.raises(ValueError, match=f"RUSHLIGHT_{name.upper()} cannot be"):
        Settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("default_device", None),
        ("default_device", float("inf")),
        ("default_dtype", rl.int32),
        ("backend_priority", [1]),
        ("cache_dir", ""),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(name, value):
    with pytest.raises(ValueError, match=f"settings.{name} cannot be"):
        setattr(rl.settings, name, value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("thread", "threads"), ("num_threads", "threads"), ("dtype", "default_dtype")],
)
def test_a_misspelt_setting_is_refused_wherever_it_is(monkeypatch, local_file, typed, meant):
    with pytest.raises(AttributeError, match=f"did you mean '{meant}'"):
        setattr(rl.settings, typed, 2)
    with (
        pytest.raises(AttributeError, match=f"did you mean '{meant}'"),
        rl.settings.override(**{typed: 2}),
    ):
        pass
    with monkeypatch.context() as patch:
        patch.setenv(f"RUSHLIGHT_{typed.upper()}", "2")
        with pytest.raises(ValueError, match=f"did you mean RUSHLIGHT_{meant.upper()}"):
            Settings()
    local_file.write_text(f"{typed} = 2")
    with pytest.raises(ValueError, match=f"did you mean '{meant}'"):
        Settings()


@pytest.mark.parametrize("variable", ["RUSHLIGHT_PORT", "RUSHLIGHT_SERVICE_HOST", "RUSHLIGHT_HOME"])
def test_a_variable_that_resembles_no_setting_only_warns(monkeypatch, variable):
    expected = repr(Settings())
    monkeypatch.setenv(variable, "1")
    with pytest.warns(UserWarning, match=f"{variable} is not a setting"):
        assert repr(Settings()) == expected


def test_override_restores_after_an_error():
    before = repr(rl.settings)
    with pytest.raises(ValueError), rl.settings.override(eager=True, engine="fast"):
        pass
    with pytest.raises(KeyError), rl.settings.override(eager=True):
        raise KeyError
    assert repr(rl.settings) == before


# The file


def test_a_named_file_replaces_the_local_one_and_must_exist(monkeypatch, local_file):
    local_file.write_text("eager = true")
    monkeypatch.setenv("RUSHLIGHT_CONFIG", "job.toml")
    with pytest.raises(ValueError, match=r"cannot read job\.toml, which RUSHLIGHT_CONFIG names"):
        Settings()
    with pytest.raises(FileNotFoundError, match=r"job\.toml"):
        rl.settings.load("job.toml")
    Path("job.toml").write_text("threads = 2")
    assert (Settings().threads, Settings().eager) == (2, False)


def test_only_a_named_file_may_say_where_machine_code_comes_from(monkeypatch, local_file):
    local_file.write_text('cache_dir = "kernels"')
    with pytest.raises(ValueError, match="cannot set cache_dir, since machine code"):
        Settings()
    monkeypatch.setenv("RUSHLIGHT_CONFIG", str(local_file))
    monkeypatch.chdir(local_file.parent.parent)
    assert Settings().cache_dir == local_file.with_name("kernels")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfthreads = 2\n",
        b"version = 1\r\n\r\n# caf\xc3\xa9\r\nthreads = 2\r\n",
        b'\t"threads"="2"  # two',
        b"threads = 2".ljust(MOST_BYTES),
    ],
    ids=["byte-order mark", "CRLF", "loose", "largest"],
)
def test_files_are_read_as_editors_save_them(content):
    assert parse(content) == {"threads": 2}


@pytest.mark.parametrize("spelling", [r"'C:\temp\new'", r'"C:\\temp\\new"'])
def test_a_windows_path_keeps_its_backslashes(spelling):
    assert str(parse(f"cache_dir = {spelling}".encode())["cache_dir"]) == r"C:\temp\new"


BAD_FILES = {
    "it has version 2, .* upgrade": b"novelty = 1\nversion = 2",
    "version must be a whole number": b'version = "1"',
    "did you mean 'version'": b"verison = 1",
    "threads cannot be 2.5": b"threads = 2.5",
    "'rushlight' is a table": b"[rushlight]\nthreads = 2",
    "line 2, .*needs straight quotes": b"default_device = cuda\n",
    "line 2, .*true or false": b"debug = True\n",
    r"line 2, .* in 'threads =\\xa02'": "threads =\N{NO-BREAK SPACE}2".encode(),
    "at the end, line 2": b'engine = "auto',
    "overwrite a value .*line 2": b"eager = false\n",
    "line 2, .*Windows path in single quotes": rb'cache_dir = "C:\Users\me"',
    "cache_dir cannot be .*backslash": rb'cache_dir = "C:\temp\new"',
    "UTF-16": "threads = 2".encode("utf-16"),
    "line 2 is in another encoding": "# café".encode("cp1252"),
    "nested too deeply": b"threads = " + b"[" * 5000,
    "16 KB at most": bytes(MOST_BYTES),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault_and_changes_nothing(tmp_path, cause):
    path = tmp_path / "job.toml"
    path.write_bytes(b"eager = true\n" + BAD_FILES[cause])
    before = repr(rl.settings)
    with pytest.raises(ValueError, match=cause) as refusal:
        rl.settings.load(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert repr(rl.settings) == before


def test_a_huge_file_is_refused_unread(tmp_path, bytes_taken):
    path = tmp_path / "weights.bin"
    with path.open("wb") as file:
        file.truncate(1 << 26)

    def load():
        with pytest.raises(ValueError, match="16 KB at most"):
            rl.settings.load(path)

    assert bytes_taken(load) < 1 << 20


def random_file(generator):
    """Some settings in any order and layout, and the values that they stand for."""
    chosen = generator.sample(SPELLINGS, generator.randint(0, len(SPELLINGS)))
    lines = [
        generator.choice(["{} = {}", "{}={}", '\t"{}" = {} # é = "', "{} = {}  "]).format(
            name, toml
        )
        for name, _, toml, _ in chosen
    ]
    lines += generator.sample(["", "# threads = 9", "version = 1"], generator.randint(0, 3))
    generator.shuffle(lines)
    text = generator.choice(["\n", "\r\n"]).join(lines)
    content = text.encode(generator.choice(["utf-8", "utf-8-sig"]))
    return content, {name: value for name, *_, value in chosen}


def test_any_layout_of_a_file_gives_its_values():
    generator = random.Random(0)
    for _ in range(300):
        content, values = random_file(generator)
        assert parse(content) == values, content


def test_any_damage_gives_valid_settings_or_one_line():
    generator = random.Random(1)
    pieces = [
        *(bytes([byte]) for byte in b"\0\t\n\r\"#',-.09=[\\]{}\xff"),
        b"",
        b"inf",
        b"\\n",
        b"[[a]]",
    ]
    refusals = []
    for _ in range(2000):
        content = bytearray(random_file(generator)[0])
        for _ in range(generator.randint(1, 3)):
            at = generator.randint(0, len(content))
            content[at : at + generator.randint(0, 8)] = generator.choice(pieces)
        try:
            values = parse(bytes(content))
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert values == {name: FIELDS[name].check(value) for name, value in values.items()}
    assert 1000 < len(refusals) < 2000
    assert [each for each in refusals if len(each.splitlines()) != 1] == []


def test_the_documented_file_is_valid():
    example = DOCS.read_text().split("```toml\n")[1].split("```")[0]
    assert parse(example.encode())["backend_priority"] == ("opencl", "cuda")


# What the settings do

FACTORIES = {
    "tensor": lambda: rl.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]),
    "zeros": lambda: rl.zeros(2, 3),
    "ones": lambda: rl.ones(2, 3),
    "full": lambda: rl.full((2, 3), 0.5),
    "eye": lambda: rl.eye(2, 3),
    "rand": lambda: rl.rand(2, 3),
    "randn": lambda: rl.randn(2, 3),
    "parameter": lambda: rl.nn.Linear(3, 2).weight,
}


@pytest.fixture
def fast():
    with empty_registry():
        register("fast", Listed(GPU, GPU))
        yield
        rl.synchronize()


@pytest.mark.parametrize("factory", FACTORIES)
def test_new_tensors_follow_the_defaults_and_keep_their_values(fast, factory):
    def made(**settings):
        rl.manual_seed(0)
        with rl.settings.override(**settings):
            return FACTORIES[factory]()

    plain = made()
    assert (str(plain.device), plain.dtype, plain.stride()) == ("cpu", rl.float32, (3, 1))
    assert made(default_dtype="float64").dtype is rl.float64
    columns, moved = made(memory_order="F"), made(default_device="fast:1")
    assert (columns.stride(), columns.tolist()) == ((1, 2), plain.tolist())
    assert (str(moved.device), moved.tolist()) == ("fast:1", plain.tolist())


def test_a_device_is_stored_as_its_text_and_holds_in_every_thread(fast):
    with rl.settings.override(default_device=rl.device("fast", 1)), ThreadPoolExecutor(1) as pool:
        assert rl.settings.default_device == "fast:1"
        with rl.device("cpu"):
            assert str(rl.ones(1).device) == "cpu"
            assert pool.submit(lambda: str(rl.ones(1).device)).result() == "fast:1"


def test_a_default_device_is_looked_for_only_when_a_tensor_needs_it(fast):
    with rl.settings.override(default_device="absent"):
        assert rl.ones(1, device="cpu").item() == 1
        with pytest.raises(RuntimeError, match="there is no device 'absent'"):
            rl.ones(1)
    with rl.settings.override(default_device="auto"):
        assert str(rl.ones(1).device) == "fast:0"


def test_set_default_dtype_writes_the_setting():
    with rl.settings.override(default_dtype=rl.float32):
        rl.set_default_dtype(rl.float64)
        assert rl.settings.default_dtype is rl.get_default_dtype() is rl.float64
        assert (rl.arange(2) / 2).dtype is rl.float64


@pytest.mark.parametrize(
    ("choice", "size", "compiles"),
    [
        ("auto", 7, False),
        ("auto", 70_001, True),
        ("interpreted", 70_003, False),
        ("compiled", 9, True),
    ],
)
def test_auto_compiles_all_but_tiny_graphs(choice, size, compiles):
    rl.synchronize()
    before = built["schedules"]
    with rl.settings.override(engine=choice):
        x = rl.ones(size)
        for _ in range(size % 10):  # a structure that has no schedule yet
            x = (x.neg().abs() + 1).floor().clamp(max=1).trunc()
        assert x.sum().item() == size
    assert (built["schedules"] > before) == compiles
