"""Builds the stages of a step whose records are bytes."""

from functools import partial

from podreduce.shuffle.combining import Combine
from podreduce.shuffle.scheme import KeyScheme
from podreduce.stages.commands.aggregators import combine_aggregates, reduce_aggregates
from podreduce.stages.commands.mapping import map_command, map_identity
from podreduce.stages.commands.reducing import combine_command, reduce_command, sort_and_combine
from podreduce.stages.declarations import Command, Step
from podreduce.stages.stage import Mapper, Reducer, TaskContext

AGGREGATE = Command("aggregate")
"""As in Hadoop, this reducer is built in, and brings its own combiner."""


def build_mapper(step: Step, command: Command | None, task: TaskContext) -> Mapper:
    if command is None:
        return partial(map_identity, step.command_options, task)
    # Only a reducer's process takes counted lines. A combiner or a sample needs each one.
    feeds_process = isinstance(step.reducer, Command) and step.reducer != AGGREGATE
    counts_copies = feeds_process and not (step.combiner or step.total_order)
    return partial(map_command, command, step.command_options, task, counts_copies)


def build_combiner(step: Step, scheme: KeyScheme, task: TaskContext) -> Combine | None:
    if step.reducer == AGGREGATE:
        return partial(sort_and_combine, combine_aggregates, scheme)
    if isinstance(step.combiner, Command):
        combiner = partial(combine_command, step.combiner, step.command_options, task)
        return partial(sort_and_combine, combiner, scheme)
    return None


def build_reducer(step: Step, command: Command, task: TaskContext) -> Reducer:
    if command == AGGREGATE:
        return reduce_aggregates
    return partial(reduce_command, command, step.command_options, task)
