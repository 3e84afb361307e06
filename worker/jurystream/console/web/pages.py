"""One function for each page and each form. The templates escape every value."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import Row

from jurystream.console import accuracy, decisions, pictures, reasons
from jurystream.console.accounts import AccountError, Accounts
from jurystream.console.cases import ORDINARY_RANK, shown
from jurystream.console.chores import Chore
from jurystream.console.database import Database, DatabaseError
from jurystream.console.export import Export
from jurystream.console.outbox import Outbox
from jurystream.console.queue import Filter, Seat, TooLateError, whole_case
from jurystream.console.web import plots, wording
from jurystream.console.web.guard import SESSION_COOKIE, VISITOR, Guard, Handler, add_headers
from jurystream.console.web.trying import Trying
from jurystream.errors import JurystreamError
from jurystream.messages import MAX_TEXT, SOURCES, Decision, Post
from jurystream.settings import Settings

LARGEST_FORM = 12 * MAX_TEXT + 1000  # a character takes up to 12 bytes in one
USUAL_DAYS = 30
SIGN_IN_LINE = 50
BLURS = ("pictures", "everything", "nothing")  # the first is the default
LARGEST_NUMBER = 2**31 - 1


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("jurystream.console.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name in ("language", "count", "percent", "duration", "ago", "stamp", "marked", "tags", "panel"):
        templates.filters[name] = getattr(wording, name)
    templates.filters |= {
        "reason": lambda name: reasons.reason(name).name,
        "decision": Decision.model_validate_json,
    }
    templates.globals |= {
        "hint": reasons.hint,
        "pictures_of": pictures.listed,
        "link": _link,
        "plots": plots,
        "wording": wording,
    }
    return templates


def _link(path: str, **query: Any) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


def _number(text: Any) -> int:
    if not (isinstance(text, str) and text.isdecimal() and len(text) < 11 and int(text) <= LARGEST_NUMBER):
        raise web.HTTPBadRequest(text="That is no number of a post or a decision.")
    return int(text)


async def _form(request: web.Request) -> Mapping[str, Any]:
    try:
        return await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="That is no form in UTF-8.") from None


def _filter(request: web.Request) -> Filter:
    return Filter(*(request.query.get(name, "") for name in Filter._fields))


def _choices(lanes: Sequence[Row[Any]], wanted: Filter) -> dict[str, list[tuple[str, int]]]:
    """For each filter: how many posts each of its values would leave, with the other two as they are."""
    found = {}
    for name, chosen in wanted._asdict().items():
        waiting = Counter({chosen: 0} if chosen else {})
        for lane in filter(wanted._replace(**{name: ""}).takes, lanes):
            for value in lane.reasons.split() if name == "reason" else filter(None, [getattr(lane, name)]):
                waiting[value] += lane.waiting
        most = {value for value, _ in waiting.most_common(10)} | {chosen}
        found[name] = sorted((value, count) for value, count in waiting.items() if value in most)
    return found


def _period(request: web.Request) -> accuracy.Period:
    query, today = request.query, datetime.now(UTC).date()
    try:
        last = date.fromisoformat(query["to"]) if query.get("to") else today
        first = date.fromisoformat(query["from"]) if query.get("from") else last - timedelta(USUAL_DAYS - 1)
    except (ValueError, OverflowError):
        raise web.HTTPBadRequest(text="Write a date like 2026-01-31.") from None
    return accuracy.Period(min(first, last), max(first, last), query.get("lang", ""), query.get("model", ""))


def _download(name: str, media: str) -> dict[str, str]:
    return {
        "Content-Type": f"{media}; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{name}"',
    }


class Pages:
    def __init__(self, database: Database, settings: Settings, chores: Sequence[Chore]) -> None:
        self.database, self.settings, self.chores = database, settings, chores
        self.accounts, self.trying, self.templates = Accounts(database), Trying(settings), _templates()
        self.guard, self.removal_reasons = (
            Guard(settings, self.accounts),
            reasons.for_removal(settings.act_on),
        )
        self._sign_in_line, self._sign_in_turn = asyncio.Semaphore(SIGN_IN_LINE), asyncio.Lock()

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._explain, self.guard.check], client_max_size=LARGEST_FORM)
        app.on_response_prepare.append(add_headers)
        app.on_cleanup.append(self.trying.close)
        app.add_routes(
            [
                web.get("/", self.queue),
                web.post("/", self.act),
                web.get("/posts/{number}", self.post),
                web.get("/posts/{number}/pictures/{place}", self.picture),
                web.get("/decisions", self.history),
                web.get("/decisions.jsonl", self.export),
                web.get("/accuracy", self.accuracy),
                web.get("/accuracy.csv", self.figures),
                web.get("/try", self.try_comment),
                web.post("/try", self.try_comment),
                web.get("/sign-in", self.sign_in),
                web.post("/sign-in", self.sign_in),
                web.post("/sign-out", self.sign_out),
                web.get("/live", self.live),
                web.get("/ready", self.ready),
                web.static("/static", Path(__file__).with_name("static")),
            ]
        )
        return app

    def render(self, request: web.Request, page: str, status: int = 200, **values: Any) -> web.Response:
        blur = request.cookies.get("jurystream_blur")
        html = self.templates.get_template(f"{page}.html").render(
            page=page,
            visitor=request.get(VISITOR),
            blur=blur if blur in BLURS else BLURS[0],
            blurs=BLURS,
            faults={chore.name: chore.fault for chore in self.chores if chore.fault},
            settings=self.settings,
            **values,
        )
        return web.Response(
            body=html.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
        )

    @web.middleware
    async def _explain(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPClientError as error:
            return self.render(request, "error", error.status, title=error.reason, cause=error.text)
        except DatabaseError as error:
            cause = str(error) if VISITOR in request else "The console cannot reach its database."
            return self.render(request, "error", 503, title="The database does not answer", cause=cause)

    def _seat(self, request: web.Request) -> Seat:
        return Seat(self.database, request[VISITOR].seat, request[VISITOR].name)

    async def queue(self, request: web.Request, notice: str | None = None) -> web.Response:
        turn = await asyncio.to_thread(self._seat(request).next, wanted := _filter(request))
        chosen = list(filter(wanted.takes, turn.lanes))
        return self.render(
            request,
            "queue",
            409 if notice else 200,
            turn=turn,
            notice=notice,
            wanted=wanted._asdict(),
            choices=_choices(turn.lanes, wanted),
            waiting=sum(lane.waiting for lane in chosen),
            urgent=sum(lane.waiting for lane in chosen if lane.rank < ORDINARY_RANK),
            removal_reasons=self.removal_reasons,
        )

    async def act(self, request: web.Request) -> web.Response:
        form, seat = await _form(request), self._seat(request)
        try:
            await asyncio.to_thread(self._act, seat, form)
        except TooLateError as error:
            return await self.queue(request, str(error))
        for chore in self.chores:
            if isinstance(chore, Outbox):
                chore.news.set()
        return web.Response(status=303, headers={"Location": _link("/", **_filter(request)._asdict())})

    def _act(self, seat: Seat, form: Mapping[str, Any]) -> None:
        if "undo" in form:
            seat.undo(_number(form["undo"]))
        elif "unskip" in form:
            seat.unskip()
        elif "skip" in form:
            seat.skip(_number(form.get("post")))
        elif "keep" in form:
            seat.decide(_number(form.get("post")), [])
        elif (named := str(form.get("remove", "")).split()) and set(named) <= set(self.removal_reasons):
            seat.decide(_number(form.get("post")), list(dict.fromkeys(named)))
        else:
            raise web.HTTPBadRequest(text="A removal names its reason.")

    def _case(self, request: web.Request) -> Row[Any]:
        with self.database.reading() as connection:
            if not (case := whole_case(connection, _number(request.match_info["number"]))):
                raise web.HTTPNotFound(text="There is no such post.")
        return case

    async def post(self, request: web.Request) -> web.Response:
        case = await asyncio.to_thread(self._case, request)
        rows = await asyncio.to_thread(decisions.history, self.database, None, [case.key], None)
        return self.render(request, "post", case=case, rows=rows)

    async def picture(self, request: web.Request) -> web.Response:
        case = await asyncio.to_thread(self._case, request)
        if not (found := await pictures.load(case, _number(request.match_info["place"]), self.settings)):
            raise web.HTTPNotFound(text="That picture cannot be shown.")
        return web.Response(body=found[0], content_type=found[1])

    async def history(self, request: web.Request) -> web.Response:
        mine, sought = bool(request.query.get("mine")), request.query.get("id", "").strip()
        keys = [sought, *(f"{source}:{sought}" for source in SOURCES)] if sought else []
        before = _number(request.query["before"]) if "before" in request.query else None
        moderator = request[VISITOR].name if mine else None
        rows = await asyncio.to_thread(decisions.history, self.database, moderator, keys, before)
        older = rows[-1].number if len(rows) == decisions.PAGE else None
        return self.render(request, "decisions", rows=rows, mine=mine, sought=sought, older=older)

    async def export(self, request: web.Request) -> web.StreamResponse:
        pages = iter(Export(self.database))
        response = web.StreamResponse(headers=_download("decisions.jsonl", "application/jsonl"))
        await response.prepare(request)
        try:
            while (lines := await asyncio.to_thread(lambda: next(pages, None))) is not None:
                await response.write(lines.encode())
        except DatabaseError:
            if request.transport:  # or half an export would pass for a whole one
                request.transport.abort()
        return response

    async def _report(self, request: web.Request) -> accuracy.Report:
        return await asyncio.to_thread(accuracy.report, self.database, _period(request), self.settings.act_on)

    async def accuracy(self, request: web.Request) -> web.Response:
        today = datetime.now(UTC).date()
        spans = {days: today - timedelta(days - 1) for days in (7, 30, 90, 365)}
        return self.render(request, "accuracy", report=await self._report(request), spans=spans, today=today)

    async def figures(self, request: web.Request) -> web.Response:
        found = await self._report(request)
        name = f"moderation-{found.period.first}-to-{found.period.last}.csv"
        return web.Response(body=accuracy.as_csv(found).encode(), headers=_download(name, "text/csv"))

    async def try_comment(self, request: web.Request) -> web.Response:
        text = str((await _form(request)).get("text", "")).replace("\r\n", "\n")
        found: dict[str, Any] = {"verdict": None, "notice": None}
        if text.strip():
            try:
                verdict = await self.trying.judge(post := Post.of({"id": "try", "text": text}))
                found |= {"verdict": verdict, "shown": shown(verdict, None, self.settings.act_on)}
                text = post.text
            except JurystreamError as error:
                found["notice"] = f"That could not be judged: {error}."
        return self.render(request, "try", text=text, **found)

    async def sign_in(self, request: web.Request) -> web.Response:
        form, notice = await _form(request), None
        name = str(form.get("name", ""))
        if request.method == "POST":
            try:
                token = await self._signed_in(name, str(form.get("password", "")))
            except AccountError as error:
                notice = str(error)
            else:
                response = web.Response(status=303, headers={"Location": "/"})
                self.guard.set_cookie(response, SESSION_COOKIE, token)
                return response
        anyone = bool(await asyncio.to_thread(self.accounts.names))
        return self.render(
            request, "sign-in", 403 if notice else 200, name=name, notice=notice, anyone=anyone
        )

    async def _signed_in(self, name: str, password: str) -> str:
        """One at a time, since a hash takes 64 MB, and a flood must leave the threads to the moderators."""
        if self._sign_in_line.locked():
            raise AccountError("Too many are signing in just now. Try again.")
        async with self._sign_in_line, self._sign_in_turn:
            return await asyncio.to_thread(self.accounts.sign_in, name, password)

    async def sign_out(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(self._seat(request).leave)
        await asyncio.to_thread(self.accounts.sign_out, request.cookies.get(SESSION_COOKIE, ""))
        response = web.Response(status=303, headers={"Location": "/sign-in"})
        response.del_cookie(SESSION_COOKIE)
        return response

    async def live(self, _: web.Request) -> web.Response:
        return web.Response(text="live\n")

    async def ready(self, _: web.Request) -> web.Response:
        """Moderators can work while Kafka is away, but not without the database."""
        await asyncio.to_thread(self.accounts.names)
        return web.Response(text="ready\n")
