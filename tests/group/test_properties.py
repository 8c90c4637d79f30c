"""Random groups, against searches that share no code with the product."""

import graphlib
import random
from collections import defaultdict

import pytest
from random_groups import random_group

import hloexplorer as hx

SEEDS = range(60)


def has_cycle(drawn):
    merged = {member: tie[0] for tie in drawn.ties for member in tie}
    sorter = graphlib.TopologicalSorter()
    for earlier, later in drawn.edges:
        sorter.add(merged.get(later, later), merged.get(earlier, earlier))
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False


def sound_groups():
    return [drawn.group() for drawn in map(random_group, SEEDS) if not has_cycle(drawn)]


def test_verification_fails_exactly_when_there_is_a_cycle():
    outcomes = set()
    for drawn in map(random_group, range(200)):
        group, is_cyclic = drawn.group(), has_cycle(drawn)
        outcomes.add(is_cyclic)
        if not is_cyclic:
            group.verify()
            continue
        with pytest.raises(hx.HloError, match="Deadlock") as caught:
            group.verify()
        cycle = [(each.module, each.name) for each in caught.value.cycle]
        for waiting, awaited in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            is_tied = any(waiting in tie and awaited in tie for tie in drawn.ties)
            assert is_tied or (awaited, waiting) in drawn.edges
            assert f"{waiting[0]}/{waiting[1]}" in str(caught.value)
    assert outcomes == {True, False}


def test_successors_mirror_predecessors_and_none_is_listed_twice():
    for seed in SEEDS:
        group = random_group(seed).group()
        places = group.places.instructions
        backwards = [(a, b) for b in places for a in group.global_predecessors(b)]
        forwards = [(a, b) for a in places for b in group.global_successors(a)]
        assert sorted(backwards) == sorted(forwards) == sorted(set(forwards))
        assert set(group.root_instructions()) == places.keys() - {a for a, _ in forwards}


def test_the_visit_from_the_roots_reaches_each_instruction_once_and_after_its_predecessors():
    for group in sound_groups():
        seen, states = [], {}

        def visitor(place, members, group=group, seen=seen):
            assert place in members
            assert all(set(group.global_predecessors(each)) <= set(seen) for each in members)
            seen += members

        for root in group.root_instructions():
            group.visit_topological_order(root, visitor, states)
        assert sorted(seen) == sorted(group.places.instructions)
        assert set(states.values()) == {"visited"}


def test_reachability_is_the_closure_of_the_edges():
    for drawn in (each for each in map(random_group, SEEDS[:20]) if not has_cycle(each)):
        ties = {member: tie for tie in drawn.ties for member in tie}
        closure = defaultdict(set)
        for _ in drawn.edges:
            for earlier, later in drawn.edges:
                for a in ties.get(earlier, [earlier]):
                    for b in ties.get(later, [later]):
                        closure[b] |= {a, *closure[a]}
        reachability = drawn.group().reachability()
        for b, expected in list(closure.items()):
            assert {a for a in closure if reachability.is_reachable(a, b)} == {b, *expected}


def test_an_updated_map_equals_a_rebuilt_one():
    rng, changes, deadlocks = random.Random(0), 0, 0
    for group in sound_groups():
        reachability, added = group.reachability(), []
        for _ in range(8):
            if added and rng.random() < 0.4:
                edge = added.pop(rng.randrange(len(added)))
                edited = group.without_control_edge(*edge)
            else:
                index = rng.randrange(len(group.modules))
                names = rng.sample(list(group.modules[index].entry.instructions), 2)
                edge = [(index, name) for name in names]
                if edge in added:
                    continue
                try:
                    edited = group.with_control_edge(*edge)
                    edited.verify()
                except hx.HloError as error:
                    if "Deadlock" in str(error):
                        deadlocks += 1
                        with pytest.raises(hx.HloError, match="Deadlock"):
                            edited.update_reachability(reachability, edge[1])
                        assert reachability == group.reachability()
                    continue
                added.append(edge)
            changed = edited.update_reachability(reachability, edge[1])
            assert reachability == edited.reachability()
            assert bool(changed) == (reachability != group.reachability())
            group, changes = edited, changes + bool(changed)
    assert changes > 20 and deadlocks
