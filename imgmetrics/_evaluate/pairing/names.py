"""Match two sets of names that may differ by a common prefix, suffix or word. Order never plays a part."""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from imgmetrics._core.text import folded

# Between words and numbers, or before the x of a scale factor; never within a number or a word.
_BOUNDARY = re.compile(r"^|$|(?<=[\W_])|(?=[\W_])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?<=[a-z])(?=[A-Z])|(?=[xX]\d)")
_WORD = re.compile(r"[^\W_]+")

Affixes = tuple[str, str]


class Matching(NamedTuple):
    pairs: dict[str, str]
    """The other side's name for each reference."""
    rule: str
    rival: str | None = None
    """Another rule that matches as many, but differently."""


def match_names(references: Collection[str], others: Collection[str]) -> Matching:
    exact = {name: name for name in references if name in others}
    if len(exact) in (len(references), len(others)):
        return Matching(exact, "the same name")
    best: list[Matching] = [Matching(exact, "the same name")]
    for matching in itertools.chain(_by_affixes(references, others), _by_word(references, others)):
        if len(matching.pairs) > len(best[0].pairs):
            best = []
        if not best or len(matching.pairs) == len(best[0].pairs):
            best.append(matching)
    rivals = [other.rule for other in best if other.pairs != best[0].pairs and best[0].pairs is not exact]
    return best[0]._replace(rival=rivals[0] if rivals else None)


def _by_affixes(references: Collection[str], others: Collection[str]) -> Iterator[Matching]:
    for stripped in _strippings(references):
        for affixes, pairs in _votes(references, stripped, others).items():
            yield Matching(pairs, f"{'NAME'.join(stripped)} with {'NAME'.join(affixes)}")


def _by_word(references: Collection[str], others: Collection[str]) -> Iterator[Matching]:
    """Swap a word that all references have. It has no digits, as those tell images apart."""

    def around_words(name: str) -> Iterator[tuple[str, Affixes]]:
        for word in _WORD.finditer(name, name.rfind("/") + 1):
            yield word[0], (name[: word.start()], name[word.end() :])

    words = set.intersection(
        *({word for word, _ in around_words(name) if word.isalpha()} for name in references)
    )
    places: dict[Affixes, list[tuple[str, str]]] = {}
    for name in references:
        for word, rest in around_words(name):
            if word in words and _WORD.search("".join(rest).rpartition("/")[2]):
                places.setdefault(rest, []).append((word, name))
    votes: dict[tuple[str, str], dict[str, str]] = {}
    for other in others:
        for own, rest in around_words(other):
            for word, name in () if own.isdigit() else places.get(rest, ()):
                votes.setdefault((word, own), {})[name] = other
    for (word, own), pairs in sorted(votes.items()):
        yield Matching(pairs, f"the same name, with {own} in place of {word}")


def _strippings(references: Collection[str]) -> Iterator[Affixes]:
    """Return what may be taken off every reference, such as "_HR". Numbers stay: they tell images apart."""
    names = [name.rpartition("/")[2] for name in references]
    first, cuts = names[0], [found.start() for found in _BOUNDARY.finditer(names[0])]
    heads = [first[:cut] for cut in cuts if not re.search(r"\d", first[:cut])]
    tails = [first[cut:] for cut in reversed(cuts) if not re.search(r"\d", first[cut:])]
    prefixes = [head for head in heads if all(name.startswith(head) for name in names)]
    suffixes = [tail for tail in tails if all(name.endswith(tail) for name in names)]
    for prefix in prefixes:
        for suffix in suffixes:
            cores = (name[len(prefix) : len(name) - len(suffix)] for name in names)
            if all(any(map(str.isalnum, core)) for core in cores):
                yield prefix, suffix


def _votes(
    references: Collection[str], stripped: Affixes, others: Collection[str]
) -> dict[Affixes, dict[str, str]]:
    """Find, for each prefix and suffix, the pairs that it makes. Letter case counts only where it must."""
    fold = folded if all(len(set(map(folded, side))) == len(side) for side in (references, others)) else str
    cores = {}
    for reference in references:
        folder, _, name = reference.rpartition("/")
        cores[fold(folder), fold(name[len(stripped[0]) : len(name) - len(stripped[1])])] = reference
    votes: dict[Affixes, dict[str, str]] = {}
    for other in others:
        folder, _, name = other.rpartition("/")
        cuts = [found.start() for found in _BOUNDARY.finditer(name)]
        for index, start in enumerate(cuts):
            for stop in cuts[index + 1 :]:
                if (found := cores.get((fold(folder), fold(name[start:stop])))) is not None:
                    votes.setdefault((fold(name[:start]), fold(name[stop:])), {})[found] = other
    return votes
