import pytest

from branchwise import InputError
from branchwise.storage.journal import Journal


@pytest.mark.parametrize(
    "text", ['{"n": 1}\n{"n": ', '\n{"n": 1}'], ids=["truncated", "version 0.1"]
)
def test_append_after_an_unterminated_line_keeps_the_complete_records(tmp_path, text):
    path = tmp_path / "journal"
    path.write_text(text)
    first, second = Journal(path), Journal(path)
    assert first.entries == [{"n": 1}]
    first.append({"n": 2})
    second.append({"n": 3})
    assert Journal(path).entries == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.parametrize("tail", ['{"n": \n{"n": 3}\n', '{"n"; 2}\n', "7\n"])
def test_corrupt_record_is_reported_with_its_line_number(tmp_path, tail):
    (tmp_path / "journal").write_text('{"n": 1}\n' + tail)
    with pytest.raises(InputError, match="journal: line 2: is damaged"):
        Journal(tmp_path / "journal")
