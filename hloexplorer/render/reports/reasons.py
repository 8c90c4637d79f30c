"""Explanations and near misses as HTML, and near misses as marks on the graph."""

from html import escape

from hloexplorer.ir.module import Key
from hloexplorer.render import front_end
from hloexplorer.render.graphs.highlights import Mark
from hloexplorer.rewrite.checks import Check
from hloexplorer.rewrite.explanations import Explanation, NearMisses, outcome
from hloexplorer.units import counted


def panel_html(kind: str, content: str) -> str:
    style = front_end.stylesheet("reasons.css")
    return f'<style>{style}</style><div class="hx hx-reasons hx-{kind}">{content}</div>'


def explanation_html(explanation: Explanation, remark: str = "") -> str:
    parts = [f"<p><b>{escape(explanation.headline)}</b> {escape(remark)}</p>"]
    for nearest in explanation.attempts[:1]:
        formula = escape(nearest.rule.shown_formula)
        parts.append(f"<p>{escape(nearest.rule.name)} <code>{formula}</code></p>")
    parts.append(f"<ul>{''.join(map(_check_html, explanation.checks))}</ul>")
    if others := explanation.attempts[1:]:
        rows = (f"<li>{escape(each.rule.name)}: {escape(outcome(each))}</li>" for each in others)
        summary = f"<summary>{counted(len(others), 'other rule')}</summary>"
        parts.append(f'<details class="hx-quiet">{summary}<ul>{"".join(rows)}</ul></details>')
    return panel_html("checks", "".join(parts))


def _check_html(check: Check) -> str:
    return f'<li class="{"hx-quiet" if check.passed else "hx-failed"}">{escape(str(check))}</li>'


def near_misses_html(misses: NearMisses) -> str:
    headings = ("Count", "Rule", "The check that failed", "For example", "Python source")
    rows = [f"<tr>{''.join(f'<th>{each}</th>' for each in headings)}</tr>"] * bool(misses.misses)
    for reason in misses.reasons:
        texts = (f"{len(reason.misses):,}", reason.rule_name, reason.condition, reason.example)
        cells = [*map(escape, texts), "<br>".join(map(escape, reason.sources)) or "not recorded"]
        rows.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    content = f"<p><b>{escape(misses.headline)}</b></p><table>{''.join(rows)}</table>"
    return panel_html("near-misses", content)


def near_miss_marks(misses: NearMisses) -> dict[Key, Mark]:
    marks = {
        (miss.computation, miss.check.blame): Mark("to blame", "near") for miss in misses.misses
    }
    for miss in misses.misses:
        marks[miss.computation, miss.name] = Mark(f"almost {miss.rule_name}", "near")
    return marks
