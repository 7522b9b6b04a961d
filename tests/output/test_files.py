import pytest

from coterie import CoterieError
from coterie.output.files import write_whole


def test_a_failure_leaves_every_file_as_it_was(tmp_path):
    def failing():
        yield b"half"
        raise OSError(28, "No space left on device")

    (tmp_path / "old").write_text("kept")
    with pytest.raises(CoterieError, match="No space"):
        write_whole({tmp_path / "old": [b"replaced"], tmp_path / "new": failing()})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_whole({tmp_path / "link": [b"new"]})
    assert (tmp_path / "private").read_text() == "new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
