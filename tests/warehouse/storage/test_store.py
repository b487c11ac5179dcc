import pyarrow as pa
import pytest

from oddlot.warehouse.storage.store import Store

ROWS = pa.table({"n": [1, 2, 3], "text": ["a", None, "c"]})


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path / "it's [here]")).within("m")
    store.create()
    return store


def test_equal_contents_share_a_file_and_others_get_their_own(store):
    names = [store.write("sample", table) for table in (ROWS, ROWS, ROWS.slice(1))]
    assert names[0] == names[1] != names[2]
    assert set(store.names()) == set(names)
    assert store.read(names[0]) == ROWS


def test_text_comes_back_as_written(store):
    assert store.read_text(store.write_text("model", '{"é": 1}')) == '{"é": 1}'


def test_a_write_that_is_cut_short_leaves_no_file(store):
    with pytest.raises(KeyboardInterrupt), store.writer() as writer:
        writer.add(pa.table({"n": range(200_000)}))
        assert [name[:11] for name in store.names()] == ["unfinished-"]
        raise KeyboardInterrupt
    assert not store.names()


def test_writing_again_mends_a_damaged_file(store, tmp_path):
    path = tmp_path / store.url(name := store.write("sample", ROWS))
    path.write_bytes(bytes(path.stat().st_size))
    store.write("sample", ROWS)
    assert store.read(name) == ROWS


def test_a_trial_reads_the_store_and_writes_elsewhere(store, tmp_path):
    kept, trial = store.write("sample", ROWS), Store(store.root, scratch=str(tmp_path / "trial"))
    trial.create()
    assert trial.read(trial.write("sample", trial.read(kept).slice(1))) == ROWS.slice(1)
    assert set(store.names()) == {kept}
