"""An audit, from its threats and its inputs to its folder."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import islice
from typing import Any

from torch import Tensor

from bugfool.attack.driver import rows_at_once
from bugfool.auditing.examination import UNOPTIMISED_TRIALS, Row
from bugfool.auditing.journal import Journal
from bugfool.auditing.record import AUDIT, COLUMNS, SAFE, TABLE, Audit, SizeRecord
from bugfool.auditing.report import write_audit_report
from bugfool.auditing.sources import Source, Sources, stratified
from bugfool.auditing.threats import Threat
from bugfool.core.errors import InputError
from bugfool.core.files import printable, sha256, visible_files, write_json
from bugfool.core.provenance import hardware, versions
from bugfool.core.tables import write_table
from bugfool.output.folder import Output

AuditProgress = Callable[[int, int], None]  # inputs done, of all
Estimate = Callable[[float], None]  # the robust accuracy so far

_MOST_IN_A_PIECE = 64


def run_audit(
    threats: Sequence[Threat],
    sources: Sources,
    facts: dict[str, Any],
    output: Output,
    progress: AuditProgress | None = None,
    estimate: Estimate | None = None,
) -> Audit:
    """`facts` are the fields of the record that describe the disguise."""
    settings, classifier, began = threats[0].settings, threats[0].classifier, time.monotonic()
    kind = "clip" if threats[0].hears else "picture"
    facts = facts | {"weights_checksum": classifier.checksum()}
    journal = Journal(output.folder / ".resume", threats[0], facts)
    rising = sorted(threats, key=lambda threat: threat.strength)
    # PatchCleanser's masks depend on the size, so each size is another model.
    groups = [[threat] for threat in rising] if settings.defence == "patchcleanser" else [rising]
    of_target = (source.name for source in sources.items if source.truth == settings.target)
    left_out = dict.fromkeys(of_target, "it is of the target's own class")
    order = stratified([source for source in sources.items if source.name not in left_out], settings.seed)
    unread: dict[str, str] = {}
    readable = _readable(order, unread)
    wanted = min(len(order), settings.sample or len(order))
    most = min(_MOST_IN_A_PIECE, 2 * rows_at_once(classifier.shape, classifier.device))
    truths, standing, out_of_time = list[int](), 0, False

    def preview(rows: list[Row]) -> None:
        if estimate:
            estimate((standing + _count_safe(rows)) / (len(truths) + len(rows)))

    if progress:
        progress(0, wanted)
    # Pieces start small, so that a figure shows early.
    while not out_of_time:
        if not (inputs := dict(islice(readable, min(max(1, len(truths)), most, wanted - len(truths))))):
            break
        for group in groups:
            rows = journal.examine(group, inputs, preview if group is groups[-1] else None)
        standing += _count_safe(rows[-len(inputs) :])
        truths += [source.truth for source in inputs]
        if estimate:
            estimate(standing / len(truths))
        if progress:
            progress(len(truths), min(wanted, len(order) - len(unread)))
        after_next = (time.monotonic() - began) * (1 + min(1, most / len(truths)))
        out_of_time = after_next > 60 * (settings.minutes or math.inf)
    left_out |= unread
    if not truths:
        raise InputError("no {} is left to audit: {}: {}".format(kind, *next(iter(left_out.items()))))

    with output.draft() as draft:
        table, seconds = journal.unpack(draft)
        table = table.reindex(columns=[*COLUMNS, *sorted(set(table) - set(COLUMNS))])
        table = table.sort_values("file", kind="stable", ignore_index=True)
        record = Audit(
            kind=kind,
            date=date.today().isoformat(),
            origin=sources.origin,
            inputs=len(truths),
            available=len(order) - len(unread),
            classes_tested=len(set(truths)),
            classes=len(classifier.labels),
            labels=classifier.labels,
            sizes=[SizeRecord.of(threat, table) for threat in threats],
            untouched_trials=UNOPTIMISED_TRIALS[kind],
            target=None if settings.target is None else classifier.labels[settings.target],
            white_box=classifier.has_gradient,
            left_out=sources.left_out | left_out,
            seconds=round(seconds, 1),
            model=classifier.description(),
            settings=settings.model_dump(),
            versions=versions(),
            hardware=hardware(classifier.device),
            **facts,
        )
        seen = (len(truths) + len(unread)) / len(order)
        record.inconclusive = record.doubts(len(unread) + round(seen * sources.unreadable))
        write_table(draft / TABLE, table.astype({"trials": "Int64"}).astype(object))
        write_audit_report(draft, record, table, {source.name: source.read for source in order})
        record.files = {file.relative_to(draft).as_posix(): sha256(file) for file in visible_files(draft)}
        write_json(draft / AUDIT, record.model_dump())
    shutil.rmtree(journal.folder)
    return record


def _count_safe(rows: list[Row]) -> int:
    return sum(row["outcome"] in SAFE for row in rows)


def _readable(order: list[Source], unread: dict[str, str]) -> Iterator[tuple[Source, Tensor]]:
    for source in order:
        try:
            yield source, source.read()
        except InputError as error:
            unread[source.name] = printable(str(error))
