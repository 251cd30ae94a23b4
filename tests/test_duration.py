import pytest

from branchwise import InputError, duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1.5m", 90), ("2h", 7200), ("1h 30min", 5400), ("1e3", 1000)]
)
def test_duration_round_trip(text, seconds):
    assert (
        duration.parse_duration(text)
        == duration.parse_duration(duration.format_duration(seconds))
        == seconds
    )


@pytest.mark.parametrize("text", ["", "0", "-5m", "soon", "1,5h", "10ms", "nan"])
def test_invalid_duration_is_rejected(text):
    with pytest.raises(InputError):
        duration.parse_duration(text)
