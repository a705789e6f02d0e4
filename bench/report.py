"""Results as a table and a chart."""

import dataclasses
import statistics
from pathlib import Path


@dataclasses.dataclass
class Result:
    name: str
    seconds: float
    peer: str
    peer_seconds: float
    share: float | None
    """Of the copy rate."""
    floor: float | None

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def misses_floor(self) -> bool:
        return self.floor is not None and self.ratio < self.floor

    def row(self) -> str:
        floor = "" if self.floor is None else f"{self.floor:.3g}x" + " MISSED" * self.misses_floor
        share = "" if self.share is None else f"{self.share:.0%}"
        times = f"{1e3 * self.seconds:.3g} | {self.peer} | {1e3 * self.peer_seconds:.3g}"
        return f"| {self.name} | {times} | {self.ratio:.2f}x | {floor} | {share} |"


HEADING = (
    "| case | rowcl, ms | fastest peer | peer, ms | ratio | floor | share of the copy rate |\n"
    "|---|--:|---|--:|--:|--:|--:|"
)


def geometric_mean(name: str, results: list[Result], floor: float) -> Result:
    mean, shares = statistics.geometric_mean, [each.share for each in results]
    return Result(
        name,
        mean(each.seconds for each in results),
        results[0].peer if len({each.peer for each in results}) == 1 else "the fastest of each",
        mean(each.peer_seconds for each in results),
        mean(filter(None, shares)) if all(shares) else None,
        floor,
    )


def survey(results: list[Result], classes: dict[str, list[Result]]) -> list[Result]:
    """The figures by which the survey is judged."""
    ranked = sorted(results, key=lambda each: each.ratio)
    losing = sum(each.ratio < 1 for each in results) / len(results)
    return [
        geometric_mean(
            f"survey: all {len(results)} jobs, of which {losing:.0%} lose", results, 1.5
        ),
        dataclasses.replace(ranked[len(ranked) // 10], name="survey: tenth percentile", floor=0.85),
        dataclasses.replace(ranked[0], name="survey: worst", floor=0.5),
        *[geometric_mean(f"survey: {name}", classes[name], 1) for name in sorted(classes)],
    ]


def draw_chart(results: list[Result], title: str, path: Path) -> None:
    # Only the chart needs Matplotlib.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.2 + 0.28 * len(results)), layout="constrained")
    ratios, shares = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    names = [each.name for each in results]
    colours = ["#c0392b" if each.misses_floor else "#2b6cb0" for each in results]
    bars = ratios.barh(names, [each.ratio - 1 for each in results], left=1, color=colours)
    ratios.bar_label(bars, [f"{each.ratio:.1f}x" for each in results], padding=3)
    ratios.scatter(
        [each.floor for each in results], names, marker="|", c="black", label="floor", zorder=3
    )
    ratios.set(xscale="log", xlabel="fastest peer's time over rowcl's", xlim=(0.02, 300))
    ratios.set_xticks([0.1, 0.3, 1, 3, 10, 30], ["0.1x", "0.3x", "1x", "3x", "10x", "30x"])
    ratios.legend(loc="lower right")
    ratios.invert_yaxis()
    bars = shares.barh(names, [100 * (each.share or 0) for each in results], color="#718096")
    shares.bar_label(
        bars, [f"{each.share:.0%}" if each.share else "" for each in results], padding=3
    )
    shares.axvline(100, color="black", linewidth=0.8)
    shares.margins(x=0.15)
    shares.set_xlabel("share of the copy rate, %")
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=100)
