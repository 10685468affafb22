"""The app's web server. It listens on loopback, and every address begins with a secret token."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from cso_ray.errors import InputError
from cso_ray.io.labels import Label
from cso_ray.report.html import TEMPLATES
from cso_ray.review import screens
from cso_ray.review.pixels import Pixels
from cso_ray.review.session import Session

LOOPBACK = "127.0.0.1"
_HOSTS = (LOOPBACK, "localhost", "::1")  # with any port, since an SSH tunnel may change it
_IDLE_SECONDS = 1.0  # after a refit, before the result is written
_MOST_SAMPLES = 500  # in one answer
_LARGEST_REQUEST = 64 << 20
_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_STATIC |= {name: TEMPLATES / name for name in ("style.css", "viewer.js")}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Query(BaseModel):
    name: str = ""
    group: Annotated[str, Field(pattern=r"^(changed|[0-9]{1,9})$")] = "1"
    number: int = 1
    doubtful: bool = False
    start: Annotated[int, Field(ge=0)] = 0
    count: Annotated[int, Field(ge=0, le=_MOST_SAMPLES)] = 1


class Edit(BaseModel):
    put: list[Label] = []
    drop: list[Label] = []
    rename: list[tuple[str, str]] = []
    k: int | Literal["auto"] | None = None


class Undo(BaseModel):
    edit: int


class Api:
    """Each public method answers the address of its name, on a thread of its own."""

    def __init__(self, session: Session) -> None:
        self._session, self._pixels = session, Pixels()
        self.save_notes: list[str] = []

    def status(self, query: Query) -> Any:
        return screens.status(self._session) | {"messages": self.save_notes}

    def overview(self, query: Query) -> Any:
        return screens.overview(self._session)

    def pictures(self, query: Query) -> Any:
        return screens.picture_list(self._session.fit)

    def picture(self, query: Query) -> Any:
        return screens.picture(self._session, query.name)

    def pixels(self, query: Query) -> Any:
        places = self._session.fit.places
        content, kind = self._pixels.encoded(places.pictures[screens.find_picture(places, query.name)])
        return web.Response(body=content, content_type=kind)

    def members(self, query: Query) -> Any:
        return screens.members(self._session, self._pixels, query.group, query.doubtful, query.start, query.count)

    def anchors(self, query: Query) -> Any:
        return screens.anchors(self._session.fit, query.number)

    def queue(self, query: Query) -> Any:
        fit, rows = self._session.queue(query.count)
        return screens.samples(self._session, self._pixels, fit, rows)

    def edit(self, edit: Edit) -> Any:
        return {"edit": self._session.edit(edit.put, edit.drop, dict(edit.rename), edit.k)}

    def undo(self, undo: Undo) -> Any:
        return self._session.undo(undo.edit)

    def refit(self, query: Query) -> Any:
        return self._session.refit()


_READS = ("status", "overview", "pictures", "picture", "pixels", "members", "anchors", "queue")
_WRITES: dict[str, type[BaseModel]] = {"edit": Edit, "undo": Undo, "refit": Query}


@asynccontextmanager
async def serving(session: Session, port: int = 0) -> AsyncIterator[str]:
    """Serve the app, and give its address. Port 0 is any free one."""
    token, api = secrets.token_urlsafe(24), Api(session)
    app = web.Application(middlewares=[_guard(token)], client_max_size=_LARGEST_REQUEST)
    for name in _READS:
        app.router.add_get(f"/{token}/api/{name}", _answering(getattr(api, name), Query))
    for name, model in _WRITES.items():
        app.router.add_post(f"/{token}/api/{name}", _answering(getattr(api, name), model))
    app.router.add_get(f"/{token}/{{name:[a-z.]*}}", _static)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    saver = asyncio.create_task(_save_when_idle(session, api.save_notes))
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield f"http://{LOOPBACK}:{runner.addresses[0][1]}/{token}/"
    finally:
        saver.cancel()
        await runner.cleanup()


def _guard(token: str) -> Any:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site's page could reach this port under that site's own name, or send requests to it.
        host = request.headers.get("Host", "")
        if _host_name(host) not in _HOSTS or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="This app answers only its own page, at 127.0.0.1 or localhost.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Open the whole address that cso-ray review printed.")
        if request.path == f"/{token}":
            raise web.HTTPFound(f"/{token}/")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    return guard


def _host_name(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if port.isdecimal() else host).strip("[]").lower()


def _answering(method: Callable[[Any], Any], model: type[BaseModel]) -> Handler:
    async def handler(request: web.Request) -> web.StreamResponse:
        try:
            is_post = request.method == "POST"
            given = model.model_validate_json(await request.read()) if is_post else model(**request.query)
        except ValidationError as error:
            return web.json_response({"error": f"The request is not valid: {error.errors()[0]['msg']}."}, status=400)
        try:
            answer = await asyncio.to_thread(method, given)
        except InputError as error:
            return web.json_response({"error": str(error)}, status=409)
        return answer if isinstance(answer, web.Response) else web.json_response(answer)

    return handler


async def _static(request: web.Request) -> web.StreamResponse:
    if not (path := _STATIC.get(request.match_info["name"] or "app.html")):
        raise web.HTTPNotFound
    return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")


async def _save_when_idle(session: Session, notes: list[str]) -> None:
    """Write each fit that has stood for a while. A failure is told once, and tried again after the next fit."""
    seen = tried = None
    while True:
        await asyncio.sleep(_IDLE_SECONDS)
        if (number := session.fit.number) == seen and number != tried:
            try:
                notes += await asyncio.to_thread(session.save)
            except InputError as error:
                notes.append(str(error))
                tried = number
        seen = number
