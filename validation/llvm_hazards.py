#!/usr/bin/env python3
"""Checks that `--check=hazard` asks for all that LLVM's hazard recogniser inserts.

    validation/llvm_hazards.py LLVM/llvm/test/CodeGen/AMDGPU

Each function of LLVM's hazard tests is compiled with and without that pass. Each insertion is then
made one wait state shorter, or taken out, and the result must get a finding. Needs llc and llvm-mc 22.
"""

from __future__ import annotations

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

PASS = "post-RA-hazard-rec"
PROCESSOR = re.compile(r"-mcpu=(gfx90[0-9ac]|gfx942|gfx950|gfx10[13][0-6])\b")
# These test padding that is only for speed or for debugging.
OPTIONAL = ("-amdgpu-mfma-padding-ratio", "-amdgpu-snop-padding")
# So many workgroups of a launch each run a body, at this distance in bytes.
BATCH, STRIDE = 64, 512
CAUGHT, MISSED, NOT_RUN = "caught", "missed", "does not assemble"
CARRY_IN = "waits before a carry-in, where the guide asks for no wait"


@dataclass(frozen=True)
class Run:
    source: Path
    processor: str
    features: str


@dataclass(frozen=True)
class Mutant:
    function: str
    lines: tuple[str, ...]
    #: The place of the instruction that now comes too soon.
    at: int


def runs(folder: Path) -> Iterator[Run]:
    for source in sorted(folder.glob("*.mir")):
        commands = re.findall(rf"RUN: llc .*{PASS}.*", source.read_text(errors="replace"))
        found = {
            Run(source, processor[1], ",".join(re.findall(r"-mattr=(\S+)", command)))
            for command in commands
            if (processor := PROCESSOR.search(command)) and not any(it in command for it in OPTIONAL)
        }
        yield from sorted(found, key=str)


def tool(command: list[str], text: str) -> subprocess.CompletedProcess[str]:
    quick = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    return subprocess.run(command, input=text, capture_output=True, text=True, env=quick, check=False)


def compiled(run: Run, passes: str) -> dict[str, list[str]]:
    """The instructions and labels of each function that llc can print."""
    llc = ["llc-22", "-mtriple=amdgcn", f"-mcpu={run.processor}", f"-mattr={run.features}", "-x", "mir"]

    def printed(functions: list[str]) -> str:
        done = tool([*llc, "-start-after=branch-relaxation", "-asm-verbose=0"], "".join(functions))
        if done.returncode == 0 or len(functions) < 2:
            return "" if done.returncode else done.stdout
        return printed(functions[: len(functions) // 2]) + printed(functions[len(functions) // 2 :])

    mir = tool([*llc, f"-run-pass={passes}", "-o", "-"], run.source.read_text()).stdout
    functions = re.findall(r"^---\nname:.*?^\.\.\.\n", mir, re.DOTALL | re.MULTILINE)
    # LLVM assumes the worst of inline assembly, while the checker sees what it is.
    text = printed([function for function in functions if "INLINEASM" not in function])
    # Many tests broadcast blocks that do not exist.
    text = text.replace(" cbsz:1 abid:2 blgp:3", "")
    return {
        name: re.findall(r"^\s*(\.LBB\w+:|[a-z][^;\n]*)", body, re.MULTILINE)
        for name, body in re.findall(r"^(\w+):\n(.*?)^\.Lfunc_end", text, re.DOTALL | re.MULTILINE)
    }


def mutants(run: Run) -> Iterator[Mutant]:
    plain = compiled(run, "none")
    for name, lines in compiled(run, PASS).items():
        changes = difflib.SequenceMatcher(None, plain.get(name, lines), lines, autojunk=False).get_opcodes()
        if any(change in ("replace", "delete") for change, *_ in changes):
            yield Mutant(name, tuple(plain[name]), 0)
            continue
        for end in (end for change, *_, end in changes if change == "insert"):
            nop = re.fullmatch(r"s_nop ([1-9]\d*)", lines[end - 1])
            shorter = [f"s_nop {int(nop[1]) - 1}"] if nop else []
            yield Mutant(name, (*lines[: end - 1], *shorter, *lines[end:]), end - 1 + len(shorter))


def kernel(run: Run, bodies: list[Mutant], is_set: bool) -> str:
    """No lane is active, and all pairs of SGPRs point at a buffer. `is_set` is the value of SCC and VCC."""
    lines = [".globl k", ".p2align 8", ".type k,@function", "k:", "s_load_dwordx2 s[0:1], s[0:1], 0"]
    lines += ["s_getpc_b64 s[98:99]", ".Lhere:", f"s_mul_i32 s2, s2, {STRIDE}"]
    lines += ["s_add_u32 s2, s2, .Lbodies - .Lhere", "s_add_u32 s98, s98, s2", "s_waitcnt 0"]
    lines += [f"s_mov_b64 s[{at}:{at + 1}], s[0:1]" for at in range(2, 32, 2)]
    lines += [
        "s_mov_b64 exec, 0",
        "s_mov_b32 m0, 0",
        f"s_mov_b64 vcc, {-is_set}",
        f"s_cmp_eq_u32 1, {is_set:d}",
    ]
    lines += ["s_nop 7", "s_setpc_b64 s[98:99]", f".balign {STRIDE}", ".Lbodies:"]
    for number, body in enumerate(bodies):
        lines += [line.replace(".LBB", f".L{number}_") for line in body.lines]
        lines += ["s_endpgm", f".org .Lbodies + {STRIDE * (number + 1)}"]
    lines += [".rodata", ".p2align 6", ".amdhsa_kernel k", ".amdhsa_user_sgpr_kernarg_segment_ptr 1"]
    lines += [".amdhsa_kernarg_size 8", ".amdhsa_next_free_sgpr 100"]
    used = [int(it) for body in bodies for it in re.findall(r"\bv(?:\[\d+:)?(\d+)", "\n".join(body.lines))]
    vgprs = max([*used, 0]) // 8 * 8 + 8
    lines += [f".amdhsa_next_free_vgpr {vgprs}"]
    lines += [f".amdhsa_accum_offset {vgprs}"] * (run.processor in ("gfx90a", "gfx942", "gfx950"))
    return "\n".join([*lines, ".end_amdhsa_kernel", ""])


def outcomes(amdemu: str, run: Run, bodies: list[Mutant], is_set: bool = False) -> list[str]:
    """Bodies that do not assemble, or that stop the launch, are tried again apart."""
    with tempfile.TemporaryDirectory() as folder:
        code = f"{folder}/k.o"
        # Like LLVM, this takes code for either setting of XNACK as code that must bear it.
        xnack = "+xnack," * (run.processor[:6] not in ("gfx103",) and "xnack" not in run.features)
        assembler = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o", code]
        assembler += [f"-mcpu={run.processor}", f"-mattr={xnack}{run.features}"]
        status, findings = None, []
        if tool(assembler, kernel(run, bodies, is_set)).returncode == 0:
            command = [amdemu, "run", code, "--grid", str(len(bodies)), "--block", "1", "--arg", "u32[1024]"]
            command += ["--check=hazard", "--no-timing", "--json", "--max-instructions", "20000"]
            done = tool(command, "")
            if done.returncode not in (0, 1, 3):
                sys.exit(f"{run}: {done.stderr}")
            status, findings = done.returncode, json.loads(done.stdout)["findings"]
    if status not in (0, 1) and len(bodies) > 1:
        halves = bodies[: len(bodies) // 2], bodies[len(bodies) // 2 :]
        return [it for half in halves for it in outcomes(amdemu, run, half, is_set)]
    found = {it["sites"][0]["workgroup"][0] for it in findings if it["kind"] == "hazard"}
    stops = [f"stops: {it['kind']}" for it in findings if it["kind"] not in ("hazard", "limit")]
    otherwise = NOT_RUN if status is None else stops[0] if stops else MISSED
    return [CAUGHT if number in found else otherwise for number in range(len(bodies))]


def judge(amdemu: str, run: Run, mutant: Mutant) -> str:
    """For one that got no finding beside others, which may need another path or its own VGPR count."""
    # A block that nothing reaches counts for LLVM too.
    starts = [at + 1 for at, line in enumerate(mutant.lines) if line.startswith(("s_branch", "s_endpgm"))]
    entered = [("s_branch .LBBentry", *mutant.lines[:at], ".LBBentry:", *mutant.lines[at:]) for at in starts]
    paths = [mutant, *(replace(mutant, lines=lines) for lines in entered)]
    paths.append(
        replace(mutant, lines=tuple(re.sub(r"s_cbranch_\w+", "s_branch", it) for it in mutant.lines))
    )
    tries = [it for is_set in (False, True) for it in outcomes(amdemu, run, paths, is_set)]
    is_carry = re.match(r"v_(addc|subb)", "".join(mutant.lines[mutant.at : mutant.at + 1]))
    return CAUGHT if CAUGHT in tries else CARRY_IN if is_carry and tries[0] == MISSED else tries[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tests", type=Path)
    parser.add_argument("--amdemu", default="target/release/amdemu")
    parser.add_argument("--only", default="", help="a pattern for `FILE PROCESSOR`")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for run in runs(options.tests):
        title = f"{run.source.name} {run.processor}"
        every = list(mutants(run)) if re.search(options.only, title) else []
        for batch in (every[at : at + BATCH] for at in range(0, len(every), BATCH)):
            for mutant, first in zip(batch, outcomes(options.amdemu, run, batch), strict=True):
                outcome = first if first in (CAUGHT, NOT_RUN) else judge(options.amdemu, run, mutant)
                tally[outcome] += 1
                if outcome != CAUGHT:
                    near = "; ".join(mutant.lines[max(mutant.at - 3, 0) : mutant.at + 1])
                    print(f"{outcome}: {title} {mutant.function}: {near}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return 1 if tally[MISSED] or not tally[CAUGHT] else 0


if __name__ == "__main__":
    sys.exit(main())
