"""Results, targets and the table that shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


def seconds(value: float) -> str:
    if value < 1e-4:
        return f"{value * 1e6:.3g} µs"
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:.0f} MiB"


def per_second(value: float) -> str:
    return f"{value / 1e3:,.{0 if value >= 1e4 else 1}f}k/s"


@dataclass(frozen=True)
class Target:
    text: str  # With a place for a ratio.
    bound: float
    ratio: Callable[[float, float], float]  # Of ours and the reference.
    is_ceiling: bool

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.bound if self.is_ceiling else ratio >= self.bound


def faster(factor: float) -> Target:
    """The reference takes at least `factor` times as long."""
    return Target("{:.3g}x faster", factor, lambda ours, theirs: theirs / ours, is_ceiling=False)


def within(factor: float) -> Target:
    """Ours costs at most `factor` times the reference."""
    return Target("{:.3g}x", factor, lambda ours, theirs: ours / theirs, is_ceiling=True)


def at_least(share: float) -> Target:
    """Our rate is at least `share` of the reference's."""
    return Target("{:.0%}", share, lambda ours, theirs: ours / theirs, is_ceiling=False)


def times(factor: float) -> Target:
    """Our rate is at least `factor` times the reference's."""
    return Target("{:.3g}x", factor, lambda ours, theirs: ours / theirs, is_ceiling=False)


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    reference_name: str
    reference: float
    target: Target
    unit: Callable[[float], str] = seconds
    server_cpu_seconds: float | None = None
    note: str = ""  # Follows the reference's figure.


def format_table(rows: Sequence[Row], *, judge: bool) -> str:
    lines = [["Work", "hasrun", "Server CPU", "Reference", "Ratio", "Target", "Result"]]
    for row in rows:
        target = row.target
        ratio = target.ratio(row.ours, row.reference)
        lines.append(
            [
                row.work,
                row.unit(row.ours),
                "" if row.server_cpu_seconds is None else seconds(row.server_cpu_seconds),
                f"{row.reference_name}: {row.unit(row.reference)}{row.note}",
                target.text.format(ratio),
                ("within " if target.is_ceiling else "") + target.text.format(target.bound),
                ("met" if target.is_met(ratio) else "missed") if judge else "not judged",
            ]
        )
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
