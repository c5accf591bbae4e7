"""Measures the intervals of summed sketches over many seeds, and fails if a promise is broken.

    python -m benchmarks.accuracy_sums [--seeds 10000]

The items and their sums are fixed, so the truth is known. A seed draws what hashing would: k of the items, and theta,
which is the (k + 1)-th smallest of uniform numbers. The answers come from the real methods of a real sketch.
"""

import argparse
import collections
import sys

import numpy as np

from beam_sketches import KmvSketch, KmvSumSketch
from beam_sketches.items.kinds import NUMBER
from beam_sketches.kmv.hashing import DEFAULT_SEED_HASH, MAX_THETA
from beam_sketches.kmv_sum.parts import Parts
from beam_sketches.kmv_sum.totals import Totals
from benchmarks.accuracy import Finding, coverage

K = 4096
KINDS = frozenset({NUMBER})
SUMS = {
    "counts": lambda random, size: random.negative_binomial(1, 0.25, size) + 1,
    "lognormal": lambda random, size: 1000 * random.lognormal(0, 1, size),
    "5% refunds": lambda random, size: SUMS["lognormal"](random, size) * random.choice([1] * 19 + [-1], size),
    "Pareto(1.2)": lambda random, size: 1000 * (1 + random.pareto(1.2, size)),
}
CASES = [(name, 1_000_000) for name in SUMS] + [("counts", 5000), ("lognormal", 5000)]
SHARES = (0.02, 0.2, 0.5, 0.9)
POPULATIONS = 10  # One alone could lack the rare heavy items that make a tail hard.


def drawn_sketch(random, sums, totals):
    """A sketch of items with these sums as some seed would give it, and the numbers of its items."""
    theta, items = int(random.beta(K + 1, len(sums) - K) * MAX_THETA), random.choice(len(sums), K, replace=False)
    hashes = np.arange(1, K + 1, dtype=np.uint64)  # Only their order and that they lie below theta matter.
    distinct = KmvSketch(hashes, theta, DEFAULT_SEED_HASH, KINDS, None)
    return KmvSumSketch(Parts(distinct, sums[items], totals, 0)), items


def audience_of(sketch, is_member):
    """The KMV sketch of an audience, as far as its items lie below the sketch's theta."""
    return KmvSketch(sketch.distinct.hashes[is_member], sketch.distinct.theta, DEFAULT_SEED_HASH, KINDS, None)


def drawn_parts(random, sums, totals, cut):
    """For one seed, by name, the sketches of the whole and of its parts. An audience is the first of the items."""
    whole, items = drawn_sketch(random, sums, totals)
    audiences = {f"{share:.0%}": whole & audience_of(whole, items < share * len(sums)) for share in SHARES}
    return {"all": whole, **audiences, "having, top": whole.having(cut), "having, rest": whole.having(below=cut)}


def true_parts(sums, cut):
    audiences = {f"{share:.0%}": sums[np.arange(len(sums)) < share * len(sums)] for share in SHARES}
    return {"all": sums, **audiences, "having, top": sums[sums >= cut], "having, rest": sums[sums < cut]}


def answers_of(sketch, edges, is_brief):
    answers = {"sum": sketch.sum(), "mean": sketch.mean()}
    if not is_brief:
        answers |= {f"quantile {q}": sketch.quantile(q) for q in (0.5, 0.9)}
        answers |= {f"histogram, bin {i + 1}": found for i, found in enumerate(sketch.histogram(edges))}
        answers["having"] = sketch.having(edges[1]).estimate()
    return answers


def truths_of(sums, edges):
    truths = {"sum": sums.sum(), "mean": sums.mean(), "having": (sums >= edges[1]).sum()}
    truths |= {f"quantile {q}": np.quantile(sums, q, method="inverted_cdf") for q in (0.5, 0.9)}
    return truths | {f"histogram, bin {i + 1}": n for i, n in enumerate(np.histogram(sums, [*edges, np.inf])[0])}


def findings(seeds, name, size):
    random, results = np.random.default_rng(size), collections.defaultdict(list)
    for _ in range(POPULATIONS):
        sums = np.rint(SUMS[name](random, size)).astype(np.int64)
        totals, edges = Totals.of(sums), np.quantile(sums, [0, 0.5, 0.9], method="inverted_cdf").tolist()
        truths = {part: truths_of(own, edges) for part, own in true_parts(sums, edges[2]).items()}
        for _ in range(seeds // POPULATIONS):
            for part, sketch in drawn_parts(random, sums, totals, edges[2]).items():
                for question, found in answers_of(sketch, edges, is_brief=part not in ("all", "2%")).items():
                    results[part, question].append((*found, truths[part][question]))
    for (part, question), rows in results.items():
        case, (*answers, truth) = f"KmvSum({K}), {size:,}, {name}, {part}", np.array(rows, np.float64).T
        held = coverage(case, question, np.transpose(answers), truth)
        is_promised = "Pareto" not in name or question not in ("sum", "mean") or part in ("all", "having, rest")
        yield held if is_promised else Finding(*held[:3])
        if question in ("sum", "mean"):
            yield Finding(case, f"median width: {question}", np.median((answers[2] - answers[1]) / np.abs(truth)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10_000)
    seeds, broken = parser.parse_args().seeds, 0
    for case in CASES:
        for finding in findings(seeds, *case):
            print(finding, flush=True)
            broken += not finding.holds
    if broken:
        sys.exit(f"{broken} promises are broken")


if __name__ == "__main__":
    main()
