"""What differs between two modules of the same structure."""

from collections.abc import Mapping

from hloexplorer.ir import attributes
from hloexplorer.ir.module import Instruction, Key, Module
from hloexplorer.units import counted


def quiet_changes(before: Module, after: Module, partners: Mapping[Key, Key]) -> list[str]:
    """Gives a phrase for each kind of change, such as "renames 3 instructions"."""
    renamed = sum(old[1] != new[1] for old, new in partners.items())
    homes = {(old[0], new[0]) for old, new in partners.items()}
    renamed_homes = sum(old != new for old, new in homes)
    annotated = sum(
        _metadata(before.instruction(old)) != _metadata(after.instruction(new))
        for old, new in partners.items()
    )
    was_scheduled = before.is_scheduled
    header = {**before.attributes, **after.attributes}.keys() - {"is_scheduled"}
    settings = sorted(k for k in header if before.attributes.get(k) != after.attributes.get(k))
    phrases = {
        f"renames {counted(renamed, 'instruction')}": renamed,
        f"renames {counted(renamed_homes, 'computation')}": renamed_homes and not renamed,
        "gives the module a schedule": after.is_scheduled and not was_scheduled,
        "drops the schedule": was_scheduled and not after.is_scheduled,
        "reorders the schedule": was_scheduled
        and after.is_scheduled
        and any(_is_reordered(before, after, pair, partners) for pair in homes),
        f"changes the metadata of {counted(annotated, 'instruction')}": annotated,
        f"changes the header's {''.join(settings)}": len(settings) == 1,
        f"changes {len(settings)} settings in the header": len(settings) > 1,
    }
    found = [phrase for phrase, applies in phrases.items() if applies]
    return found or ([] if before == after else ["changes how the same module is printed"])


def _metadata(instruction: Instruction) -> Mapping[str, str]:
    return attributes.fields(instruction.attributes.get("metadata", ""))


def _is_reordered(
    before: Module, after: Module, homes: tuple[str, str], partners: Mapping[Key, Key]
) -> bool:
    old, new = before.computations[homes[0]], after.computations[homes[1]]
    return [partners[old.name, name][1] for name in old.instructions] != list(new.instructions)
