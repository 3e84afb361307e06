"""How the models do on the platform's own posts, by its moderators' decisions."""

import csv
import io
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

from sqlalchemy import select

from jurystream.console.cases import BANDS, DAY, EMPTY
from jurystream.console.database import Database
from jurystream.console.estimates import Estimate, Sample, Stratum, median_of, precision_and_recall, share_of
from jurystream.console.tables import DECIDED, cases, counts

EPOCH = date(1970, 1, 1)
UNSEEN = 0.1  # the share of flagged posts that may lie under an action with no decision
Cell = tuple[str, int]  # an action and a band


class Period(NamedTuple):
    first: date
    last: date
    lang: str = ""
    model: str = ""

    @property
    def step(self) -> int:
        """The days in one point of a plot."""
        days = (self.last - self.first).days + 1
        return 1 if days <= 45 else 7 * math.ceil(days / 7 / 53)


class Figures(NamedTuple):
    posts: int
    flagged: int
    decided: int  # of the flagged
    audited: int
    missed: int  # of the audited
    load: Estimate | None
    wait: Estimate | None
    precision: Estimate | None
    recall: Estimate | None
    overturned: Estimate | None


class Trial(NamedTuple):
    """What a review threshold for sexism would have done."""

    threshold: float
    flagged: int
    load: Estimate | None
    precision: Estimate | None
    recall: Estimate | None


@dataclass
class Tally:
    posts: Counter[Cell] = field(default_factory=Counter)
    samples: dict[Cell, Sample] = field(default_factory=lambda: defaultdict(Sample))
    waits: list[float] = field(default_factory=list)
    holds: Counter[bool] = field(default_factory=Counter)  # by whether they were kept
    missed: int = 0

    def add_decision(self, cell: Cell, chance: float, abusive: bool, kept: bool, wait: float) -> None:
        self.samples[cell].add(1 / chance, abusive)
        if cell[0] == "allow":
            self.missed += abusive
        else:
            self.waits.append(max(0, wait))
        if cell[0] == "hold":
            self.holds[kept] += 1

    def figures(self) -> Figures:
        flagged, load, precision, recall = self._judged(lambda cell: cell[0] != "allow")
        audited = self._sample(cell for cell in self.posts if cell[0] == "allow").size
        overturned = share_of(self.holds[True], self.holds.total())
        sizes = self.posts.total(), flagged, len(self.waits), audited, self.missed
        return Figures(*sizes, load, median_of(self.waits), precision, recall, overturned)

    def trial(self, band: int) -> Trial:
        return Trial(band / BANDS, *self._judged(lambda cell: cell[1] >= band))

    def _judged(self, flags: Callable[[Cell], bool]) -> tuple[int, Any, Any, Any]:
        flagged = [cell for cell in self.posts if flags(cell)]
        allowed = [cell for cell in self.posts if not flags(cell) and cell[1] != EMPTY]
        load = sum(self.posts[cell] for cell in flagged)
        strata = self._strata(flagged)
        found = (None, None) if strata is None else precision_and_recall(strata, self._strata(allowed))
        return load, share_of(load, self.posts.total()), *found

    def _strata(self, cells: Sequence[Cell]) -> list[Stratum] | None:
        """Threats go first in the queue, so they are a stratum of their own. None: too little is decided."""
        alike: dict[tuple[str, bool], list[Cell]] = defaultdict(list)
        for action, band in sorted(cells):
            alike[action, band == BANDS].append((action, band))
        strata, unseen = [], 0
        for (action, _), own in alike.items():
            posts, sample = sum(self.posts[cell] for cell in own), self._sample(own)
            similar = sample if sample.size else self._sample(x for x in self.posts if x[0] == action)
            if not similar.size:
                unseen, similar = unseen + posts, self._sample(cells)
                if action == "allow" or not similar.size:
                    return None
            strata.append(Stratum(posts, sample, similar.share))
        return None if unseen > UNSEEN * sum(stratum.posts for stratum in strata) else strata

    def _sample(self, cells: Iterable[Cell]) -> Sample:
        parts = [self.samples[cell] for cell in cells if cell in self.samples]
        return Sample(*(sum(getattr(part, name) for part in parts) for name in Sample.__dataclass_fields__))


@dataclass
class Report:
    period: Period
    total: Figures
    by_time: dict[date, Figures]
    by_lang: dict[str, Figures]
    by_model: dict[str, Figures]
    trials: list[Trial]
    removals: Counter[tuple[str, bool]]  # by reason, and by whether the post was flagged automatically
    langs: list[str]  # all that there are, for the filters
    models: list[str]


def report(database: Database, period: Period, act_on: Collection[str]) -> Report:
    """A post is abusive if a moderator removed it for a question that is acted on."""
    first, end, step = (period.first - EPOCH).days, (period.last - EPOCH).days + 1, period.step
    total, removals = Tally(), Counter[tuple[str, bool]]()
    by_time = {day: Tally() for day in range(first, end, step)}
    by_lang, by_model = defaultdict[str, Tally](Tally), defaultdict[str, Tally](Tally)

    def tallies(day: int, lang: str, model: str) -> list[Tally]:
        if period.lang not in ("", lang) or period.model not in ("", model):
            return []
        return [total, by_time[day - (day - first) % step], by_lang[lang], by_model[model]]

    columns = cases.c[
        "at", "lang", "model", "action", "band", "chance", "removed_for", "decided_at", "earlier"
    ]
    decided = select(*columns).where(
        cases.c.state == DECIDED, cases.c.at >= first * DAY, cases.c.at < end * DAY
    )
    with database.reading() as connection:
        for at, lang, model, action, band, chance, removed_for, decided_at, earlier in connection.execute(
            decided
        ):
            reasons, own = removed_for.split(), tallies(int(at // DAY), lang, model)
            abusive = any(reason in act_on for reason in reasons)
            for tally in () if action == "allow" and earlier else own:  # such an edit is no random sample
                tally.add_decision((action, band), chance, abusive, not reasons, decided_at - at)
            if own and reasons:
                removals[" and ".join(reasons), action != "allow"] += 1
        for day, lang, model, action, band, posts in connection.execute(
            select(counts).where(counts.c.day >= first, counts.c.day < end)
        ):
            for tally in tallies(day, lang, model):
                tally.posts[action, band] += posts
        known = connection.execute(select(counts.c.lang, counts.c.model).distinct()).all()

    def largest_first(groups: dict[str, Tally]) -> dict[str, Figures]:
        return {
            name: groups[name].figures() for name in sorted(groups, key=lambda x: -groups[x].posts.total())
        }

    return Report(
        period,
        total.figures(),
        {EPOCH + timedelta(day): tally.figures() for day, tally in by_time.items()},
        largest_first(by_lang),
        largest_first(by_model),
        [total.trial(band) for band in range(2, BANDS, 2)],
        removals,
        sorted({lang for lang, _ in known} - {""}),
        sorted({model for _, model in known} - {""}),
    )


def as_csv(found: Report) -> str:
    """One figure a row."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["from", "to", "language", "model", "figure", "value", "low", "high"])
    for row in _rows(found):
        writer.writerow(map(_cell, row))
    return file.getvalue()


def _rows(found: Report) -> Iterator[tuple[Any, ...]]:
    whole = found.period._replace(lang=found.period.lang or "all", model=found.period.model or "all")
    groups = [(whole, found.total)]
    groups += [(whole._replace(lang=name or "none"), each) for name, each in found.by_lang.items()]
    groups += [(whole._replace(model=name or "none"), each) for name, each in found.by_model.items()]
    for day, each in found.by_time.items():
        last = day + timedelta(min(whole.step - 1, (whole.last - day).days))
        groups.append((whole._replace(first=day, last=last), each))
    for period, figures in dict(groups).items():
        for name, value in figures._asdict().items():
            cells = value if isinstance(value, Estimate) else (value, None, None)
            yield (
                *period,
                {"wait": "median_wait_seconds", "overturned": "holds_overturned"}.get(name, name),
                *cells,
            )
    for (reason, automatic), count in sorted(found.removals.items()):
        how = "flagged automatically" if automatic else "not flagged"
        yield *whole, f"removed for {reason}, {how}", count, None, None


def _cell(value: Any) -> Any:
    """A post names its own language, and a spreadsheet must not take that for a formula."""
    if isinstance(value, str) and not value[:1].isalnum():
        return f"'{value}"
    return round(value, 5) if isinstance(value, float) else value
