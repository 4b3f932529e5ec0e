import pytest

import imgmetrics as im
from imgmetrics._identify.printed import parse


@pytest.mark.parametrize(
    ("text", "value", "half_step"),
    [
        ("0.0570", 0.057, 5e-5),
        (".5", 0.5, 0.05),
        ("12,5", 12.5, 0.05),
        ("0,574", 0.574, 5e-4),
        ("1.234", 1.234, 5e-4),
        ("1,234.5", 1234.5, 0.05),
        ("1.234,5", 1234.5, 0.05),
        ("1 234,5", 1234.5, 0.05),
        ("1'234.5", 1234.5, 0.05),
        ("1,234,567", 1234567, 0.5),
        ("12,34,567", 1234567, 0.5),
        ("\N{MINUS SIGN}1.03", -1.03, 0.005),
        ("5,74E-02", 0.0574, 5e-5),
        ("1,234E-02", 0.01234, 5e-6),
        ("5.7 × 10⁻²", 0.057, 5e-4),
        ("5.7 × 10⁰", 5.7, 0.05),
        ("30.7 dB", 30.7, 0.05),
        ("inf", float("inf"), 0),
    ],
)
def test_spellings(text, value, half_step):
    assert parse(text)[1:3] == (value, half_step)


@pytest.mark.parametrize("text", ["", "abc", "1.2.3", "1,2,3", "2027-01-01", "nan", "1/2", "100x100"])
def test_other_text_is_not_a_number(text):
    assert parse(text) is None


def test_a_comma_before_three_digits_is_never_guessed():
    with pytest.raises(im.InputError, match=r"1\.234 or 1234"):
        parse("1,234")
    assert (parse("1,234", ",").value, parse("1,234", ".").value, parse("1.234", ",").value) == (
        1.234,
        1234,
        1234,
    )
