"""forge's accuracy and size: ten folds on the 20 sets, and one split of each larger set. It resumes when run again."""

import numpy as np

import treeforge
from common import PAPER_SETS, first_fold, header, load, parser, row
from treeforge.evaluation import contenders
from treeforge.evaluation.scoring import score

SETTINGS = ["forge", "forge:max_terms=3", "forge:max_terms=1:max_leaves=8"]
PEERS = ["cart:max_leaf_nodes=8", "pruned-cart", "random-forest"]
LARGE = {"pendigits": 20, "satimage": 20, "magic": 20, "letter": 128, "adult": 16, "shuttle": 20}
TITLES = "accuracy, %", "macro F1", "log loss", "leaves", "terms"


def cells(results):
    means = [np.mean([one[key] for one in results]) for key in ("accuracy", "macro_f1", "log_loss", "leaves", "terms")]
    return 100 * means[0], f"{means[1]:.3f}", f"{means[2]:.3f}", f"{means[3]:,.1f}", f"{means[4]:,.1f}"


def small_sets(folder, seed):
    sets = {name: load(folder, name) for name in PAPER_SETS}
    found = treeforge.compare(sets, SETTINGS + PEERS, seed=seed)["results"]
    results = {(result["data"], result["method"]): result for result in found}
    header(f"mean of 20 sets, seed {seed}", *TITLES)
    for method in SETTINGS + PEERS:
        row(method, *cells([results[name, method] for name in sets]))
    header("set", *(f"{who} {title}" for who in ("forge", "pruned CART") for title in TITLES[:4]))
    for name in sets:
        row(name, *cells([results[name, "forge"]])[:4], *cells([results[name, "pruned-cart"]])[:4])


def large_sets(folder, seed):
    header(f"set and method, seed {seed}", *TITLES)
    for name, leaves in LARGE.items():
        train, test = first_fold(load(folder, name), seed)
        for one in contenders.parse([f"forge:max_leaves={leaves}", f"cart:max_leaf_nodes={leaves}"]):
            row(f"{name}, {one.name}", *cells([score(one.fit(train, seed), test, 0)]))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--only", choices=["small", "large"])
    given = arguments.parse_args()
    for part, run in {"small": small_sets, "large": large_sets}.items():
        if given.only in (None, part):
            run(given.data, given.seed)
