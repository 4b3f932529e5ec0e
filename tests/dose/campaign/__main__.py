import functools
import multiprocessing
import sys

from tests.dose.campaign.runs import KINDS, is_wrong_pass, run
from tests.dose.campaign.volumes import NUISANCES
from tests.helpers import ROOT


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells), "|")
    print()


def tally(runs):
    refused = sum(each.outcome == "refused" for each in runs)
    return len(runs), sum(each.outcome == "fail" for each in runs), refused, sum(map(is_wrong_pass, runs))


def main(count, first=0):
    public, seeds = ROOT.parent / "shared/data/dose", range(first, first + count)
    if not public.is_dir():
        sys.exit(f"The public doses are not in {public}. docs/validation.md says where each is published.")
    with multiprocessing.Pool() as pool:
        faulty, sound = (
            pool.map(functools.partial(run, public=public, is_faulty=is_faulty), seeds, chunksize=10)
            for is_faulty in (True, False)
        )
    rows = []
    for kind in (*KINDS, "all"):
        bad, good = ([each for each in runs if kind in (each.kind, "all")] for runs in (faulty, sound))
        rows.append((kind.capitalize(), *tally(bad), len(good), sum(each.outcome != "pass" for each in good)))
    columns = "Faulty runs", "Failed", "Refused", "Passed wrongly"
    print_table(("Check", *columns, "Sound runs", "Not passed"), rows)
    groups = {"none": [each for each in faulty if not each.nuisances]}
    groups |= {name: [each for each in faulty if name in each.nuisances] for name in NUISANCES}
    print_table(("Nuisance", *columns), [(name.capitalize(), *tally(runs)) for name, runs in groups.items()])
    for each in (*filter(is_wrong_pass, faulty), *(each for each in sound if each.outcome != "pass")):
        print(each)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
