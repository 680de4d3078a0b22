import pytest

from aaii.errors import InputError
from aaii.journal import Journal
from aaii.output import check_file, writing_file, writing_folder


def write(path, text):
    with writing_file(path) as partial:
        partial.write_text(text)


def test_our_own_file_is_replaced(tmp_path):
    write(tmp_path / "a.csv", "one")
    write(tmp_path / "a.csv", "two")
    assert (tmp_path / "a.csv").read_text() == "two"


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_file_that_the_user_wrote_or_corrected_is_kept(tmp_path, ours_first):
    if ours_first:
        write(tmp_path / "a.csv", "ours")
    (tmp_path / "a.csv").write_text("theirs")
    with pytest.raises(InputError, match="not written by aaii or changed since"):
        write(tmp_path / "a.csv", "ours again")
    assert (tmp_path / "a.csv").read_text() == "theirs"


def test_an_input_is_never_the_output(tmp_path):
    write(tmp_path / "a.csv", "ours")
    with pytest.raises(InputError, match="is an input"):
        check_file(tmp_path / "a.csv", [tmp_path / "a.csv"])


def test_a_failure_leaves_nothing_half_written(tmp_path):
    write(tmp_path / "a.csv", "old")
    with pytest.raises(KeyboardInterrupt), writing_file(tmp_path / "a.csv") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", ".aaii-written"}
    assert (tmp_path / "a.csv").read_text() == "old"


def test_a_second_run_removes_only_its_own_stale_files(tmp_path):
    (tmp_path / "notes.txt").write_text("theirs")
    write(tmp_path / "model.aaii", "another command's")
    for names in (["a", "b"], ["a"]):
        with writing_folder(tmp_path, "evaluate") as folder:
            for name in names:
                (folder / name).write_text(name)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"a", "notes.txt", "model.aaii"}


def test_the_journal_computes_again_only_what_is_damaged(tmp_path):
    journal = Journal(tmp_path)
    assert journal.remember("key", lambda: [1]) == journal.remember("key", lambda: [2]) == [1]
    (entry,) = journal.folder.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"[1]", b"[7]"))
    assert journal.remember("key", lambda: [3]) == [3]
