"""The tables and the chart of docs/speed.md."""

import importlib.metadata
import os
import pathlib
import platform
import re

DOCS = pathlib.Path(__file__).parents[1] / "docs"
LIBRARIES = ("apache-beam", "numba", "pyarrow", "polars", "duckdb", "datasketches")
HEADLINE = (
    "KMV, integer column", "KMV, mixed-length strings", "Count-Min at depth 5, integer column",
    "Top items, Zipf strings", "KMV, list of short strings", "Beam, integers, globally", "Beam, 100,000 keys",
    "Beam, sliding windows of 60 periods", "Parquet to answer", "CSV to answer",
)  # fmt: skip


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"


def header(part):
    titles = ["Input", "KMV", "Count-Min", "Top items"] if part == "variety" else ["Work", "Ours", "Beside it"]
    titles = titles[:2] if part == "shapes" else titles
    return f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}"


def line(part, row):
    if part == "variety":
        return f"| {' | '.join([row.work, *map(figure, [row.ours, *row.others.values()])])} |"
    others = []
    for name, cost in row.others.items():
        ratio, goal = f"{row.ratio(name):.{2 if row.ratio(name) < 3 else 1}f}x", row.goals.get(name)
        short = f", **short of {goal:.2g}x**" if goal and row.ratio(name) < goal else ""
        others.append(f"{name} {figure(cost)} ({ratio}{short})")
    return f"| {row.work} | {figure(row.ours)} {row.unit} |" + ("" if part == "shapes" else f" {'; '.join(others)} |")


def cpu():
    """Its name, and its widest vector instructions."""
    cpu_info = pathlib.Path("/proc/cpuinfo")
    details = cpu_info.read_text() if cpu_info.exists() else ""
    name = (re.findall(r"model name\s*: (.*)", details) or [platform.machine()])[0]
    return name + (" with AVX-512" if "avx512f" in details else " with AVX2" if "avx2" in details else "")


def machine():
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    return f"Measured on {os.cpu_count()} cores of an {cpu()}; Python {platform.python_version()}, {versions}."


def write(results):
    """Replace what stands between the markers of each part that was run."""
    page = DOCS / "speed.md"
    text = page.read_text()
    tables = {part: "\n".join([header(part), *(line(part, row) for row in rows)]) for part, rows in results.items()}
    for part, content in {"machine": machine(), **tables}.items():
        before, start, rest = text.partition(f"<!-- {part} -->\n")
        text = before + start + content + rest[rest.index("\n<!-- end -->") :]
    page.write_text(text)
    found = {row.work: row for rows in results.values() for row in rows}
    if found.keys() >= set(HEADLINE):
        chart([found[work] for work in HEADLINE])


def chart(rows):
    from matplotlib.figure import Figure

    canvas = Figure(figsize=(9, 5.4), layout="constrained")
    axes = canvas.subplots()
    for place, row in enumerate(rows):
        peers = [name for name in row.others if not name.startswith("floor")]
        shown = sorted(peers, key=row.ratio)[:2]
        for offset, name in zip([0] if len(shown) == 1 else [-0.2, 0.2], shown, strict=True):
            ratio = row.ratio(name)
            axes.barh(place + offset, ratio - 1, 0.36, left=1, color="#2a6fb0" if ratio >= 1 else "#c0562f")
            axes.annotate(
                f"{ratio:.1f}x {name}",
                (max(ratio, 1), place + offset),
                (4, 0),
                textcoords="offset points",
                va="center",
                size=8.5,
            )
    axes.set(xscale="log", xlim=(0.4, 600), xlabel=f"times as fast as the two closest peers (CPU time on an {cpu()})")
    axes.set_xticks([1, 2, 5, 10, 20, 50, 100], ["1x", "2x", "5x", "10x", "20x", "50x", "100x"])
    axes.set_yticks(range(len(rows)), [row.work for row in rows])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    canvas.savefig(DOCS / "images" / "speed.png", dpi=110)
