"""Why a mutant is harmless, shown from the trace of its original.

This shares nothing with the checkers: it goes by mnemonics, and compares every pair of accesses.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mutations import CACHE, Mutation, counts

UNEXPLAINED = "unexplained"
# From the plainest to the subtlest. A mutant is named for the subtlest that it needs.
IDLE = "nothing that it waited for was in flight"
COVERED = "a later wait comes before any use, barrier or signal"
OTHER_LANES = "only other lanes, or loads of the same queue, use the register first"
UNSHARED = "what stays in flight is shared with no wave that could then overtake it"
ONE_CACHE = "the waves that share it use one cache, in order"
REASONS = [IDLE, COVERED, OTHER_LANES, UNSHARED, ONE_CACHE, UNEXPLAINED]

# The most wait states that the guides ask for on these targets.
LONGEST_WAIT = 19

WaveId = tuple[int, int]


@dataclass(frozen=True)
class Access:
    kind: str
    space: str
    width: int
    addresses: list[int]


@dataclass(frozen=True)
class Step:
    pc: int
    text: str
    lanes: int
    reads: frozenset[str]
    writes: frozenset[str]
    accesses: list[Access]

    @property
    def is_atomic(self) -> bool:
        return "atomic" in self.text or bool(re.search(r"\b(glc|sc[01])\b", self.text))

    def counters(self, target: str) -> list[tuple[str, bool]]:
        """Each counter that it increments, and whether it leaves that in order."""
        gfx10 = target.startswith("gfx10")
        vector = "vs" if gfx10 and not self.writes else "vm"
        if re.match(r"(global|buffer|scratch)_(load|store|atomic)", self.text):
            return [(vector, True)]
        if self.text.startswith("flat_"):
            return [(vector, gfx10), ("lgkm", gfx10)]
        if re.match(r"buffer_(wb|inv)", self.text):
            return [("vm", True)]
        if re.match(r"ds_|s_load|s_buffer_load", self.text):
            return [("lgkm", self.text.startswith("ds_"))]
        return []

    def cells(self, group: int) -> Iterator[tuple[tuple[int, int], str]]:
        """Each shared byte that it reaches, with the kind of access."""
        for access in self.accesses:
            if access.space != "scratch":
                owner = group if access.space == "lds" else -1
                for address in set(access.addresses):
                    yield from (((owner, address + byte), access.kind) for byte in range(access.width))


@dataclass
class Trace:
    target: str
    waves: dict[WaveId, list[Step]]

    @staticmethod
    def read(path: Path, target: str) -> Trace:
        waves = defaultdict(list)
        with path.open() as lines:
            next(lines)
            for it in map(json.loads, lines):
                accesses = [Access(m["kind"], m["space"], m["bytes"], m["addresses"]) for m in it["memory"]]
                crosses = re.match(r"v_(read|write)lane|v_mfma", it["instruction"])
                lanes = -1 if crosses else int(it["exec"], 16)
                reads, writes = frozenset(it["reads"]), frozenset(it["writes"])
                step = Step(it["pc"], it["instruction"], lanes, reads, writes, accesses)
                waves[it["workgroup"][0], it["wave"]].append(step)
        return Trace(target, dict(waves))

    @cached_property
    def rivals(self) -> dict[tuple[WaveId, int], set[tuple[WaveId, int]]]:
        """For each access, those of other waves to the same bytes, unless both load or both are atomic."""
        steps = [((wave, at), step) for wave, it in self.waves.items() for at, step in enumerate(it)]
        written = {cell for (wave, _), step in steps for cell, kind in writing(step, wave[0])}
        users = defaultdict(set)
        for (wave, at), step in steps:
            for cell, kind in step.cells(wave[0]):
                if cell in written:
                    users[cell].add((wave, at, kind))
        rivals = defaultdict(set)
        for accesses in {frozenset(it) for it in users.values()}:
            for wave, at, kind in accesses:
                for other, there, other_kind in accesses:
                    if wave != other and (kind != other_kind or kind == "store"):
                        rivals[wave, at].add((other, there))
        return dict(rivals)

    def phase(self, wave: WaveId, at: int, without: int = -1) -> int:
        """The barriers that a wave has passed before its step `at`."""
        return sum(step.text == "s_barrier" and step.pc != without for step in self.waves[wave][:at])


def writing(step: Step, group: int) -> Iterator[tuple[tuple[int, int], str]]:
    if any(access.kind != "load" for access in step.accesses):
        yield from step.cells(group)


def completions(steps: list[Step], target: str, mutation: Mutation | None) -> dict[int, int]:
    """For each memory instruction, the step from which it is sure to be over."""
    queues: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    over = {}
    for at, step in enumerate(steps):
        text = mutation.text if mutation and step.pc == mutation.line.pc else step.text
        for name, count in counts(text).items():
            ordered = [issued for issued, in_order in queues[name] if in_order]
            done = set(ordered[:-count] if count else (issued for issued, _ in queues[name]))
            queues[name] = [entry for entry in queues[name] if entry[0] not in done]
            over.update(dict.fromkeys(done, at))
        for name, in_order in step.counters(target):
            queues[name].append((at, in_order))
    return over | {issued: len(steps) for queue in queues.values() for issued, _ in queue}


def exposure(trace: Trace, wave: WaveId, issued: int, start: int, end: int) -> Iterator[str]:
    """What it means that an instruction is in flight from step `start` to step `end` too."""
    steps, target = trace.waves[wave], trace.target
    late, window = steps[issued], steps[start:end]
    yield COVERED
    for step in window:
        if used := late.writes & (step.reads | step.writes):
            queued = step.counters(target) == late.counters(target) and all(
                it for _, it in step.counters(target)
            )
            apart = not late.lanes & step.lanes and all(re.match(r"[va]\d", name) for name in used)
            yield OTHER_LANES if apart or (queued and not used & step.reads) else UNEXPLAINED

    barriers = any(step.text == "s_barrier" for step in window)
    signals = any(it.kind != "load" and it.space != "scratch" for step in window for it in step.accesses)
    if (
        late.is_atomic
        and late.writes
        and any(re.match(r"buffer_(wbinvl1|gl1_inv|inv)", it.text) for it in window)
    ):
        loads = (at for at in range(start, len(steps)) if steps[at].text.startswith("global_load"))
        depends = any(other[0] != wave[0] for at in loads for other, _ in trace.rivals.get((wave, at), ()))
        yield UNEXPLAINED if depends else UNSHARED
    if late.text.startswith("buffer_wbl2") and signals:
        stores = (at for at in range(issued) if steps[at].text.startswith("global_store"))
        yield UNEXPLAINED if any((wave, at) in trace.rivals for at in stores) else UNSHARED
    if not (barriers or signals):
        return
    yield UNSHARED
    in_lds = any(access.space == "lds" for access in late.accesses)
    for other, there in trace.rivals.get((wave, issued), ()):
        rival = trace.waves[other][there]
        # An atomic load asks for no order, and neither do two atomics.
        is_flag = rival.is_atomic and (late.is_atomic or bool(rival.writes))
        if other[0] != wave[0]:
            flags = any(it.kind != "load" and it.space == "global" for step in window for it in step.accesses)
            yield UNEXPLAINED if flags and not is_flag else UNSHARED
        elif trace.phase(wave, issued) < trace.phase(other, there) <= trace.phase(wave, end):
            yield UNEXPLAINED if in_lds or target.startswith("gfx10") else ONE_CACHE
        elif (
            trace.phase(wave, issued) == trace.phase(other, there)
            and not in_lds
            and target.startswith("gfx10")
        ):
            # A flag orders the two. LDS keeps its own accesses in order, and so does GFX9's cache.
            yield UNEXPLAINED if signals and not (late.is_atomic and rival.is_atomic) else UNSHARED


def explain_wait(trace: Trace, mutation: Mutation) -> str:
    reasons = {IDLE}
    for wave, steps in trace.waves.items():
        before, after = (completions(steps, trace.target, it) for it in (None, mutation))
        for issued in (issued for issued in before if after[issued] > before[issued]):
            reasons.update(exposure(trace, wave, issued, before[issued], after[issued]))
    return max(reasons, key=REASONS.index)


def explain_barrier(trace: Trace, mutation: Mutation) -> str:
    for (wave, at), rivals in trace.rivals.items():
        for other, there in rivals:
            was_ordered = trace.phase(wave, at) != trace.phase(other, there)
            merged = trace.phase(wave, at, mutation.line.pc) == trace.phase(other, there, mutation.line.pc)
            if wave[0] == other[0] and was_ordered and merged:
                return UNEXPLAINED
    return "no two waves share a byte across it alone"


def wait_states(text: str) -> int:
    return int(text.split()[1]) + 1 if text.startswith("s_nop") else int(bool(text))


def gaps_after_matrices(trace: Trace, mutation: Mutation) -> Iterator[int]:
    """Each time that the mutant runs, the wait states from the last matrix instruction to its end."""
    for steps in trace.waves.values():
        gap = LONGEST_WAIT
        for step in steps:
            is_mutant = step.pc == mutation.line.pc
            gap = 0 if "mfma" in step.text else gap + wait_states(mutation.text if is_mutant else step.text)
            if is_mutant:
                yield gap


def explain_nop(trace: Trace, mutation: Mutation) -> str:
    target = trace.target
    # Only matrix instructions ask for more than five.
    if wait_states(mutation.text) >= 5 and min(gaps_after_matrices(trace, mutation)) >= LONGEST_WAIT:
        return "LLVM waits longer than any rule asks"
    at = mutation.function.index(mutation.line)
    neighbours = [mutation.function[at + side].text for side in (-1, 1)]
    for unit in (r"s_(buffer_)?load", r"(global|flat|buffer|scratch)_"):
        if mutation.line.text == "s_nop 0" and all(re.match(unit, text) for text in neighbours):
            return "it only ends a clause, for XNACK, which this code does not ask for"
    if target == "gfx942" and re.match(r"v_(addc|subb)", neighbours[1]):
        return "LLVM waits before a carry-in on gfx942, where the guide asks for no wait"
    return UNEXPLAINED


def is_shared(trace: Trace, wave: WaveId, at: int, within_group: bool) -> bool:
    """Whether a step reaches global memory that a rival does, in another workgroup unless `within_group`."""
    is_global = any(access.space == "global" for access in trace.waves[wave][at].accesses)
    return is_global and any(within_group or it[0] != wave[0] for it, _ in trace.rivals.get((wave, at), ()))


def explain_cache(trace: Trace, mutation: Mutation) -> str:
    text, reason = mutation.line.text, "no plain access that it covers is shared through that cache"
    writes_back, is_near = text.startswith("buffer_wbl2"), text.startswith("buffer_gl0")
    for wave, steps in trace.waves.items():
        for at in (at for at, step in enumerate(steps) if step.pc == mutation.line.pc):
            # A write-back covers the stores before it, and an invalidation the loads after, up to its twin.
            for there in range(at - 1, -1, -1) if writes_back else range(at + 1, len(steps)):
                step = steps[there]
                if step.text == text and step.pc != mutation.line.pc:
                    break
                is_covered = any(it.kind == ("store" if writes_back else "load") for it in step.accesses)
                if is_covered and not step.is_atomic and is_shared(trace, wave, there, is_near):
                    return UNEXPLAINED
    return reason


def explain_scope(trace: Trace, mutation: Mutation) -> str:
    reason = "no other workgroup shares its bytes"
    for wave, steps in trace.waves.items():
        for at in (at for at, step in enumerate(steps) if step.pc == mutation.line.pc):
            if not is_shared(trace, wave, at, within_group=False):
                continue
            polls = "load" in steps[at].text and any(re.match(CACHE, it.text) for it in steps[at : at + 4])
            if not polls:
                return UNEXPLAINED
            reason = "the loop that polls also invalidates the caches"
    return reason


def explain(trace: Trace, mutation: Mutation) -> str:
    if mutation.family == "s_nop":
        return explain_nop(trace, mutation)
    explainers = {
        "s_waitcnt": explain_wait,
        "s_barrier": explain_barrier,
        "cache": explain_cache,
        "scope": explain_scope,
    }
    return explainers[mutation.family](trace, mutation)
