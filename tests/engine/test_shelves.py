import numpy as np
import pytest

from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import remove
from dwsc.engine.shelves import Shelf


def put(shelf, count):
    shelf.put(f"to-{count}", values=np.arange(count))


def test_a_folder_keeps_entries_for_a_later_run(tmp_path):
    first = Shelf.at(tmp_path)
    first.part("a").map("Counting", put, [3, 4])
    later = Shelf.at(tmp_path)
    assert later.identity == first.identity and not first.held
    assert later.part("a").get("to-3", "values")[0].tolist() == [0, 1, 2]


def test_damage_is_noticed_and_makes_the_next_run_start_afresh(tmp_path):
    shelf = Shelf.at(tmp_path)
    put(shelf, 1000)
    content = bytearray((tmp_path / "to-1000.npz").read_bytes())
    content[4000] ^= 1
    (tmp_path / "to-1000.npz").write_bytes(content)
    with pytest.raises(WorkError, match="damaged"):
        shelf.get("to-1000", "values")
    assert Shelf.at(tmp_path).identity != shelf.identity


def test_a_worker_that_cannot_see_the_folder_says_so(tmp_path):
    shelf = Shelf.at(tmp_path / "shelf")
    remove(tmp_path / "shelf")
    with pytest.raises(InputError, match="all workers share"):
        put(shelf, 3)
