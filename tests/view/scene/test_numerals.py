import numpy as np
import pytest

from minigraph.view.scene.numerals import number, one_line, summary


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.7310586, "0.731"),
        (1.3678794, "1.37"),
        (-0.5898358, "-0.590"),
        (0.5, "0.5"),
        (np.float32(0.1), "0.1"),
        (0.99996, "1.00"),
        (100.4, "100"),
        (3e-5, "3e-05"),
        (1000.0, "1000"),
        (1234.5, "1.23e+03"),
        (1e300, "1e+300"),
        (-0.0, "0"),
        (np.nan, "NaN"),
        (-np.inf, "-inf"),
        (np.int64(1234567), "1234567"),
        (np.True_, "True"),
    ],
)
def test_three_significant_digits(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(2 / 3, 1, "0.7"), (2 / 3, 6, "0.666667"), (0.5 + 1e-10, 8, "0.50000000"), (24.5, 1, "2e+01")],
)
def test_other_numbers_of_digits(value, digits, text):
    assert number(value, digits) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([1.0, 2.5], "[1, 2.5]"),
        ([[1.0], [2.0]], "[[1], [2]]"),
        (np.arange(20.0), "shape (20,), from 0 to 19"),
        (np.ones((5, 5)), "shape (5, 5), all 1"),
        (np.zeros((0, 3)), "shape (0, 3), empty"),
        ([np.nan, np.inf, *range(18)], "shape (20,), from 0 to 17, 1 × NaN, 1 × inf"),
        (np.full(20, np.nan), "shape (20,), 20 × NaN"),
    ],
)
def test_tensors_on_one_line(value, text):
    assert summary(np.array(value)) == text


def test_control_characters_are_written_as_escapes():
    assert one_line("a\x1b[31m\x00b\nc\u202e\ud800") == r"a\x1b[31m\x00b c\u202e\ud800"
