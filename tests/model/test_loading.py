import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptmpi
from ptmpi.errors import InputError, ModelError
from ptmpi.model.loading import load_model

PLAIN = "import ptmpi\nmodel = ptmpi.Model(sum, {'a': (0, 1)})\n"
FUNCTION = """
import ptmpi
from neighbour_of_model import NAME

def model(high, *, low_end="0"):
    return ptmpi.Model(sum, {NAME: (float(low_end), float(high))})
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("sub").mkdir()
    Path("sub/neighbour_of_model.py").write_text("NAME = 'b'")


def load(source, *args):
    Path("sub/my model.py").write_text(source, encoding="utf-8")
    return load_model("sub/my model.py", args)


def test_a_file_as_windows_saves_it():
    assert load("\ufeff" + PLAIN.replace("\n", "\r\n")).names == ("a",)


def test_a_module_in_the_working_folder():
    Path("local_model_module.py").write_text(PLAIN)
    assert load_model("local_model_module", []).names == ("a",)


@pytest.mark.parametrize("option", ["low_end=2", "--low-end=2", "--low-end 2"])
def test_a_function_gets_arguments_and_imports_its_neighbours(option):
    (parameter,) = load(FUNCTION, *option.split(), "5").parameters
    assert (parameter.name, parameter.low, parameter.high) == ("b", 2, 5)


def test_annotations_may_name_what_only_a_type_checker_imports():
    source = "import ptmpi\ndef model(top: Text) -> Absent.Model:\n"
    source += " return ptmpi.Model(sum, {'a': (0, float(top))})"
    assert load(source, "3").parameters[0].high == 3


@pytest.mark.parametrize("choice", ["", "multiprocessing.set_start_method('fork')"])
def test_a_model_file_may_start_a_pool_as_it_loads_and_choose_its_method(choice):
    Path("pooled.py").write_text(
        f"import multiprocessing, ptmpi\n{choice}\ndef one():\n return 1\n"
        "with multiprocessing.Pool(1) as pool:\n"
        " model = ptmpi.Model(sum, {'a': (0, pool.apply_async(one).get(20))})"
    )
    subprocess.run([sys.executable, "-m", "ptmpi", "check", "pooled.py"], check=True, timeout=60)


@pytest.mark.parametrize("name", ["sample", "load", "select", "find_best_fit"])
def test_tools_can_read_the_signatures_of_the_entry_points(name):
    assert inspect.signature(getattr(ptmpi, name)).parameters


def test_a_data_file_may_have_an_equals_sign_in_its_name():
    Path("T=300.dat").touch()
    source = "import ptmpi\ndef model(path, **rest):\n return ptmpi.Model(sum, {path: (0, 1)})"
    assert load(source, "T=300.dat", "other=1").names == ("T=300.dat",)


@pytest.mark.parametrize(
    ("source", "args", "words"),
    [
        ("x = 1", [], "defines no `model`"),
        ("model = 3", [], "not int"),
        (PLAIN, ["extra"], "takes no arguments"),
        (FUNCTION, [], r"takes HIGH \[low_end=0\]"),
        (FUNCTION, ["1", "lo=2"], "'lo'"),
        ("open('absent.csv')", [], "absent.csv"),
    ],
)
def test_bad_input_is_one_line(source, args, words):
    with pytest.raises(InputError, match=words) as caught:
        load(source, *args)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("target", ["absent.py", "sub/absent", "absent", "ptmpi.absent", "..", ""])
def test_a_missing_model(target):
    with pytest.raises(InputError, match="no model file"):
        load_model(target, [])


@pytest.mark.parametrize("source", ["1 / 0", "import absent_package", "def (", "exit(0)"])
def test_a_failing_file_keeps_its_traceback(source):
    with pytest.raises(ModelError, match="loading") as caught:
        load(source)
    assert caught.value.__cause__ is not None


def test_the_seed_reaches_the_script_and_goes_no_further():
    Path("noisy.py").write_text("import numpy as np\n" + PLAIN.replace("1)", "np.random.rand())"))
    after = []
    for _ in range(2):
        assert load_model("noisy.py", [], 7).parameters[0].high == np.random.RandomState(7).rand()
        after.append(np.random.rand())  # noqa: NPY002
    assert after[0] != after[1]
