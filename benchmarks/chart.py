"""A bar chart of the times on one machine, with a panel for each workload."""

from collections.abc import Iterator

from benchmarks.results import Results, Subject
from benchmarks.workloads import WORKLOADS

CAPTION = "Seconds, start-up included. Each panel has its own scale."
TPCH_SCALE = 2
COLUMNS, MARGIN, LINE = 3, 16, 17
NAME_WIDTH, BAR_WIDTH, VALUE_WIDTH = 130, 130, 44
PANEL_WIDTH = NAME_WIDTH + BAR_WIDTH + VALUE_WIDTH
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #424a53 }
.title { font-weight: 600; fill: #1f2328 }
.name { text-anchor: end }
.ours { fill: #0969da } .peer { fill: #8c959f }
"""


def draw(results: Results) -> str:
    tpch = [name for name in WORKLOADS if WORKLOADS[name].queries]
    panels = [(f"TPC-H at scale {TPCH_SCALE}, all 22 queries", _totals(results, tpch, TPCH_SCALE))]
    panels += ((name, _totals(results, [name], 1)) for name in WORKLOADS if name not in tpch)
    panels = [(title, times) for title, times in panels if any(map(_is_peer, times))]
    shapes, top = [_text(MARGIN, 8, CAPTION)], 2 * LINE
    for start in range(0, len(panels), COLUMNS):
        row = panels[start : start + COLUMNS]
        for column, (title, times) in enumerate(row):
            shapes += _panel(title, times, MARGIN + column * PANEL_WIDTH, top)
        top += LINE * (2 + max(len(times) for _, times in row))
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" width="{width}">'
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, f"<style>{STYLE}</style>", background, *shapes, "</svg>\n"])


def _totals(results: Results, workloads: list[str], scale: float) -> dict[str, float]:
    """The time of each contender that finished all of those workloads."""
    times = {
        contender: [results.median(Subject("peers", name, contender, scale)) for name in workloads]
        for contender in WORKLOADS[workloads[0]].contenders
    }
    return {contender: sum(own) for contender, own in times.items() if all(own)}


def _panel(title: str, times: dict[str, float], left: int, top: int) -> Iterator[str]:
    yield _text(left, top, title, "title")
    for line, name in enumerate(sorted(times, key=times.get), 1):
        x, y = left + NAME_WIDTH, top + line * LINE
        width, kind = (
            BAR_WIDTH * times[name] / max(times.values()),
            "peer" if _is_peer(name) else "ours",
        )
        yield _text(x - 6, y, name, "name")
        yield f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{LINE - 4}" class="{kind}"/>'
        yield _text(x + width + 5, y, f"{times[name]:.1f}")


def _is_peer(contender: str) -> bool:
    return not contender.startswith("podreduce")


def _text(x: float, y: float, text: str, classes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 11:.0f}" class="{classes}">{text}</text>'
