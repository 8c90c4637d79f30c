import pytest
from support import entry

from hloexplorer.ir.collectives import Grid, device_grid, device_lists


def all_reduce(attributes, header=""):
    line = f"r = f32[] all-reduce(x), to_apply=sum, {attributes}"
    return entry(f"x = f32[] parameter(0)\n{line}", header=header)


@pytest.mark.parametrize(
    ("attributes", "groups"),
    [
        ("replica_groups={}", [(0, 2), (1, 3)]),
        ("replica_groups={{1},{0}}, channel_id=1", [(2, 3), (0, 1)]),
        (
            "replica_groups={{0,3},{1,2}}, channel_id=1, use_global_device_ids=true",
            [(0, 3), (1, 2)],
        ),
        (
            "replica_groups=[2,2]<=[2,2]T(1,0), channel_id=1, use_global_device_ids=true",
            [(0, 2), (1, 3)],
        ),
        (
            "replica_groups=mesh['a'=2,'b'=2] {'a'}, channel_id=1, use_global_device_ids=true",
            [(0, 2), (1, 3)],
        ),
    ],
)
def test_groups_on_two_replicas_of_two_partitions(attributes, groups):
    assert device_lists(all_reduce(attributes).entry.root, Grid(2, 2)) == groups


def test_the_grid_comes_from_the_header_or_the_collectives():
    assert device_grid(all_reduce("replica_groups={{0,2},{1,3}}")) == Grid(4, 1)
    assert device_grid(all_reduce("replica_groups={}", ", replica_count=3")) == Grid(3, 1)
    flat = "replica_groups=[1,8]<=[8], channel_id=1, use_global_device_ids=true"
    assert device_grid(all_reduce(flat, ", replica_count=2")) == Grid(2, 4)
    assert device_grid(entry("x = f32[] parameter(0)", header=", num_partitions=8")) == Grid(1, 1)
