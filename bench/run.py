"""Times rowcl beside NumPy, PyTorch and Kaldi. docs/performance.md has the method."""

import argparse
import collections
import dataclasses
import importlib.util
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import class_cliff_jobs
import cliff_jobs
import decoding_jobs
import graph_jobs
import growth_jobs
import indexing_jobs
import kaldi_jobs
import logit_jobs
import mask_jobs
import model_jobs
import pool_jobs
import pyg_jobs
import report
import rival_jobs
import row_jobs
import rowcl
import sample_jobs
import span_jobs
import survey_jobs
import sweep_jobs
import table_jobs
from job import Bench, Job

Case = Callable[[Bench], Iterator[Job]]

STANDARD: list[Case] = [
    pyg_jobs.pyg,
    model_jobs.models,
    graph_jobs.graphs,
    decoding_jobs.decoding,
    survey_jobs.survey,
    row_jobs.tiny_gather,
    rival_jobs.rivals,
    kaldi_jobs.kaldi_from_cpp,
    mask_jobs.where_rows_small,
    mask_jobs.where_rows,
    mask_jobs.where_elements,
    mask_jobs.assign_rows,
    mask_jobs.masked_scatter,
    mask_jobs.masked_select,
    row_jobs.gather,
    row_jobs.scatter_add,
    row_jobs.scatter_add_skew,
    row_jobs.scatter_scalars,
    row_jobs.gather_columns,
    indexing_jobs.indexing,
    kaldi_jobs.kaldi,
    sample_jobs.choice,
    sample_jobs.choice_weighted,
    sample_jobs.choice_batched,
    sample_jobs.choice_small_rows,
    sample_jobs.span_choice,
    logit_jobs.top_k,
    logit_jobs.logits,
    span_jobs.all_spans,
    span_jobs.all_spans_narrow,
    span_jobs.all_spans_grad,
    span_jobs.segments,
    span_jobs.segments_1d,
    pool_jobs.bags,
    pool_jobs.span_softmax,
    pool_jobs.span_attention,
    table_jobs.tables,
]
ON_REQUEST: list[Case] = [
    cliff_jobs.cliffs,
    class_cliff_jobs.class_cliffs,
    sweep_jobs.sweep,
    growth_jobs.growth,
]
CASES = {case.__name__.replace("_", "-"): case for case in STANDARD + ON_REQUEST}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; all but the last four")
    parser.add_argument("--only", default="", help="just the jobs whose name holds this text")
    parser.add_argument("--device", help="an index, gpu, cpu or part of a name")
    parser.add_argument("--arrays", choices=("host", "device"), help="device on a GPU, else host")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="folder for results")
    parser.add_argument("--seconds", type=float, default=2, help="for each job; half in a series")
    parser.add_argument("--seed", type=int, default=0, help="draws the jobs of the survey")
    parser.add_argument("--floors", action="store_true", help="exit 1 if one is missed")
    arguments = parser.parse_args()
    for unknown in set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {unknown}")
    return arguments


def measure(bench: Bench, job: Job, seconds: float, copy_rate: float) -> report.Result:
    if not job.check():
        sys.exit(f"{job.name}: rowcl's result is wrong")
    times = bench.medians({"rowcl": job.ours, **job.peers}, seconds)
    times = {name: each / job.calls for name, each in times.items()}
    peer = min(job.peers, key=times.__getitem__)
    share = job.bytes_moved / times["rowcl"] / copy_rate or None
    return report.Result(job.name, times["rowcl"], peer, times[peer], share, job.floor)


def main() -> int:
    arguments = parse_arguments()
    bench = Bench(arguments.device, arguments.arrays, arguments.seed)
    copy_rate, device = bench.copy_rate(), bench.device
    setting = (
        f"rowcl {rowcl.__version__} on {device.name} "
        f"({device.compute_units} units, {device.driver}), "
        f"{'device' if bench.on_device else 'host'} arrays, copy rate {copy_rate / 1e9:.1f} GB/s\n"
        f"PyTorch {torch.__version__} on {'CUDA' if bench.cuda else 'the CPU'}, "
        f"NumPy {np.__version__}"
    )
    print(setting, report.HEADING, sep="\n\n", flush=True)
    results = []
    for case in [CASES[name] for name in arguments.cases] or STANDARD:
        measured, means, classes = [], collections.defaultdict(list), collections.defaultdict(list)
        for job in (job for job in case(bench) if arguments.only in job.name):
            seconds = arguments.seconds / (
                1 if case in STANDARD and not job.mean and not job.classes else 2
            )
            measured.append(measure(bench, job, seconds, copy_rate))
            print(measured[-1].row(), flush=True)
            if job.mean:
                means[job.mean].append(measured[-1])
            for name in job.classes:
                classes[name].append(measured[-1])
        if classes:
            measured = report.survey(measured, classes)
            print(*[each.row() for each in measured], sep="\n", flush=True)
        for (name, floor), members in means.items():
            measured.append(report.geometric_mean(name, members, floor))
            print(measured[-1].row(), flush=True)
        results += measured

    arguments.out.mkdir(parents=True, exist_ok=True)
    records = [{**dataclasses.asdict(each), "ratio": each.ratio} for each in results]
    document = {"setting": setting, "copy_rate": copy_rate, "results": records}
    (arguments.out / "results.json").write_text(json.dumps(document, indent=1))
    table = "\n".join([setting, "", report.HEADING, *[each.row() for each in results], ""])
    (arguments.out / "results.md").write_text(table)
    charted = [each for each in results if each.floor] or results
    if charted and importlib.util.find_spec("matplotlib"):
        report.draw_chart(charted, setting, arguments.out / "results.png")
    missed = [each.name for each in results if each.misses_floor]
    print(f"\nResults are in {arguments.out}. Floors missed: {'; '.join(missed) or 'none'}.")
    return bool(missed) and arguments.floors


if __name__ == "__main__":
    sys.exit(main())
