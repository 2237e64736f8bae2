"""The results so far as Markdown tables, each time beside its target, and as a chart."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.chart import draw
from benchmarks.contenders import PEERS
from benchmarks.results import Results, Subject
from benchmarks.workloads import CLUSTER_TARGET, WORKLOADS, Target

ONE_MACHINE_LEEWAY = 1.25
GROWTH, TIME_FOR_GROWTH = 10, 12


class Race(NamedTuple):
    """One of our jobs at one scale, and the target that it is held to."""

    results: Results
    ours: Subject
    target: Target

    def best(self, peers: Iterable[str]) -> float | None:
        """A peer that was stopped counts with the time at which it was."""
        subjects = [self.ours._replace(contender=peer) for peer in peers]
        times = (self.results.median(s) or self.results.median(s, "over") for s in subjects)
        return min(filter(None, times), default=None)

    @property
    def allowance(self) -> float | None:
        if not (peer := self.best(self.target.peers)):
            return None
        seconds, limit = peer / self.target.times_faster, self.best(self.target.one_machine)
        if limit and seconds < limit:
            seconds = ONE_MACHINE_LEEWAY * limit
        return self.target.leeway * (seconds + self.target.start_up)


@click.command()
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="An SVG to write.")
def main(chart):
    """Print the medians, and whether each target is met."""
    results = Results()
    print("\n\n".join(_sections(results)))
    if chart:
        chart.write_text(draw(results))
    raise SystemExit("\n".join(results.disagreements()) or 0)


def _sections(results: Results) -> Iterator[str]:
    groups: dict[tuple, list[Race]] = {}
    for race in _races(results):
        kind = "Tables" if race.target.one_machine else "Python"
        title = "On the cluster" if race.ours.suite == "cluster" else kind
        title = "TPC-H" if title == "Tables" and "tpch" in race.ours.workload else title
        groups.setdefault((title, race.ours.scale), []).append(race)
    for (title, scale), races in sorted(groups.items()):
        yield f"## {title}, at scale {scale:g}\n\n{_race_table(results, races)}"
    if rows := [*_growth(results)]:
        header = ["Workload", "Job", "Scales", "Seconds", "Times", "Peak MiB", "At most 12 times"]
        yield f"## Ten times the input\n\n{_table(header, rows)}"
    for suite in sorted({subject.suite for subject in results.current} - {"peers", "cluster"}):
        subjects = [subject for subject in results.current if subject.suite == suite]
        yield f"## {suite.capitalize()}\n\n{_by_figure(results, subjects)}"


def _races(results: Results) -> Iterator[Race]:
    for name, workload in WORKLOADS.items():
        for ours in (subject for subject in results.current if subject.workload == name):
            targets = {"peers": workload.targets, "cluster": [CLUSTER_TARGET]}.get(ours.suite, ())
            own = (target for target in targets if ours.contender == f"podreduce-{target.style}")
            races = (Race(results, ours, target) for target in own)
            yield from (
                race for race in races if race.best(race.target.peers + race.target.one_machine)
            )


def _race_table(results: Results, races: list[Race]) -> str:
    peers = [peer for peer in PEERS if any(_cell(r, peer) for r in races)]
    rows, met = [], 0
    for race in races:
        seconds, allowance = results.median(race.ours), race.allowance
        outcome = ""
        if allowance:
            is_met = (seconds or math.inf) <= allowance
            outcome, met = "Met" if is_met else "**Missed**", met + is_met
        times = [_cell(race, contender) for contender in (race.ours.contender, *peers)]
        job = [race.ours.workload, race.target.style]
        rows.append([*job, *times, _wording(race.target), _number(allowance), outcome])
    header = ["Workload", "Job", "podreduce", *peers, "Target", "Allowed", ""]
    return f"{_table(header, rows)}\n\n{met} of {sum(bool(row[-1]) for row in rows)} met."


def _cell(race: Race, contender: str) -> str:
    subject = race.ours._replace(contender=contender)
    if contender not in (race.ours.contender, *race.target.peers, *race.target.one_machine):
        return ""
    if seconds := race.results.median(subject):
        recall = race.results.median(subject, "recall")
        return _number(seconds) + (f" (recall {recall:.1f}%)" if recall else "")
    if limit := race.results.median(subject, "over"):
        return f"over {limit:g} s"
    return "failed" if subject in race.results.current else ""


def _wording(target: Target) -> str:
    if target.one_machine:
        return f"{target.leeway:g} x the tables' rule".removeprefix("1 x ")
    start_up = f", plus {target.start_up:g} s" if target.start_up else ""
    return f"{target.times_faster:g}x {' and '.join(target.peers)}{start_up}"


def _growth(results: Results) -> Iterator[list[str]]:
    for small in sorted(results.current):
        pair = small, small._replace(scale=round(small.scale * GROWTH, 9))
        seconds = [results.median(own) for own in pair]
        if small.suite == "peers" and small.contender not in PEERS and all(seconds):
            times = seconds[1] / seconds[0]
            yield [
                small.workload,
                small.contender.removeprefix("podreduce-"),
                " to ".join(f"{own.scale:g}" for own in pair),
                " to ".join(map(_number, seconds)),
                f"{times:.1f}",
                " to ".join(f"{results.median(own, 'peak MiB'):,.0f}" for own in pair),
                "Met" if times <= TIME_FOR_GROWTH else "**Missed**",
            ]


def _by_figure(results: Results, subjects: list[Subject]) -> str:
    figures = dict.fromkeys(name for s in subjects for name in results.current[s][-1].figures)
    rows = (
        [s.workload, s.contender, f"{s.scale:g}", *(_number(results.median(s, n)) for n in figures)]
        for s in subjects
    )
    return _table(["Workload", "By", "Scale", *figures], rows)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 or value % 1 == 0 else 1 if value >= 10 else 2}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    main()
