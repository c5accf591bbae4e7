"""Sharded tables that version 0.1.0 wrote keep opening. If a test here fails, change the code and not the files."""

import pathlib
import shutil

import pytest

from beam_sketches import SketchError
from beam_sketches.io import ReadSketches
from tests.pickled import SPECS, table_rows
from tests.transforms.running import batch_pipeline, panes_of

GOLDEN = pathlib.Path(__file__).with_name("golden")


@pytest.mark.parametrize("name", ["kmv", "count_min", "top_items"])
def test_a_released_sharded_table_opens_whole(name):
    read = ReadSketches(str(GOLDEN / f"sharded_{name}"))
    with batch_pipeline() as pipeline:
        panes = panes_of(pipeline | read)
    found = {(pane.value[0], int(pane.timestamp)): pane.value[1] for pane in panes}
    assert len(panes) == len(table_rows())
    assert found == {(key, day): SPECS[name].build(items) for key, day, items in table_rows()}
    assert {sketch.kinds for sketch in found.values()} == {frozenset({"text"})}
    contents = read.contents
    assert (contents.spec, contents.key, contents.item, contents.weight) == (
        SPECS[name],
        ("site", "floor"),
        ("user",),
        None,
    )
    assert (contents.period.every, contents.period.timezone) == ("day", "Europe/Paris")


def test_a_released_table_that_lacks_a_shard_is_refused(tmp_path):
    for shard in sorted((GOLDEN / "sharded_kmv").iterdir())[1:]:
        shutil.copy(shard, tmp_path)
    with pytest.raises(SketchError, match="3 files"), batch_pipeline() as pipeline:
        pipeline | ReadSketches(str(tmp_path))
