"""Takes one call of a function through the cache."""

import contextlib
import importlib
import logging
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from hasrun import _agent, _codecs, _generators, _hooks
from hasrun._agent import Agent, Json, bytes_of
from hasrun._errors import Error, FingerprintError, warn
from hasrun._key import Field, Key
from hasrun._observer import Observer

MISS: Any = object()
# How long calls go without the cache once it has failed, so that quick ones stay quick.
_PAUSE_SECONDS = 5
_PIECE_BYTES = 8 << 20
_OWN_MISTAKES = ("invalid_argument", "not_found")
# The agent's rules speak to users of `hasrun run`.
_WORDING = [
    (r"the command|the step\b(?!')", "the function"),
    (r"the step's output|standard output", "the result"),
    (r"declare it with -o", "declare it with writes=[...]"),
    (r"--ignore it", "add it to ignore_paths=[...]"),
    (r"use --allow-network", "use network=True"),
    (r"with --ignore-env and not with -e", "in ignore_env=[...]"),
    (r"--refresh", "refresh()"),
]

_log = logging.getLogger("hasrun")
_paused_until = 0.0


def usable_agent() -> Agent | None:
    """None if functions should just run."""
    if _paused_until and time.monotonic() < _paused_until:
        return None
    try:
        agent = _agent.current()
    except Error as error:
        note_failure(error)
        return None
    return None if agent.inside_step else agent


def note_failure(error: Error) -> None:
    """The cache never stops the work, but a mistake in a declaration or a setting does."""
    global _paused_until
    if error.code in _OWN_MISTAKES:
        raise Error(reworded(str(error)), error.code) from None
    if error.code in ("unavailable", "deadline_exceeded"):
        if _paused_until and time.monotonic() < _paused_until + _PAUSE_SECONDS:
            _paused_until = time.monotonic() + _PAUSE_SECONDS
            return
        _paused_until = time.monotonic() + _PAUSE_SECONDS
    warn(f"running without the cache: {error}")


def reworded(text: str) -> str:
    for pattern, replacement in _WORDING:
        text = re.sub(pattern, replacement, text)
    return text


def load(
    codec: _codecs.Codec, agent: Agent, hit: Json, data: memoryview, step: "Step | None" = None
) -> Any:
    """MISS if the stored bytes are of no use here, or set generators and need a step's turn."""
    try:
        if "value" in hit:
            value = bytes_of(hit["value"], data)
        else:
            value = _codecs.read_large(agent, hit["entry"]["stdout"])
        states, value = _generators.split(value)
        if states and not step:
            return MISS
        result = codec.load(value, hit.get("entry", {}), agent)
        if states and step:
            step.leave_generators(states)
        return result
    except Exception as error:
        warn(f"a stored result can't be loaded, so the function runs again: {error!r}")
        return MISS


def pass_on_notices(reply: Json) -> None:
    for notice in reply.get("notices", ()):
        warn(notice)


class Step:
    """Use `look`; after a miss, compute under `observed` and then `store`.

    All but the computing must be `unobserved`. Any thread may make the calls, one at a time.
    """

    def __init__(
        self, agent: Agent, request: Json, key: Key, codec: _codecs.Codec, outer: Observer | None
    ) -> None:
        self.agent = agent
        self.request = request
        self.key = key
        self.codec = codec
        self.may_start_programs = False
        self.watches_generators = False
        # Gives the fields anew, to show whether the function changed what it was given.
        self.fields_now: Callable[[], list[Field]] | None = None
        self.may_change: Callable[[Field], bool] = lambda _: False
        self.cares: Callable[[Json], bool] | None = None
        # The one that holds the result, once there is one.
        self.entry: Json | None = None
        self._outer = outer
        self._call: int | None = None
        self._observer: Observer | None = None

    def look(self, *, refresh: bool = False, found_nothing: bool = False) -> Any:
        """The stored result, or MISS. Waits while someone else computes it."""
        if secret := self._secret():
            self._not_stored(f"it is given the value of {secret}; add that to ignore=[...]")
            return MISS
        try:
            result = MISS
            if not (refresh or found_nothing or "outputs" in self.request):
                asked: Json = {"step": self.request, "each": ({},)}
                if self.codec.needs_entry or self._outer:
                    asked["entries"] = True
                reply, data = self.agent.ask("find", asked)
                pass_on_notices(reply)
                if hit := reply["results"][0]:
                    result, refresh = self._use(hit, data), True
            while result is MISS and self._call is None:
                reply, data = self.agent.ask("begin", {"step": self.request | {"refresh": refresh}})
                if reply["outcome"] == "hit":
                    result, refresh = self._use(reply, data), True
                else:
                    self._call = reply["call"]
                    _log.info("running %s: %s", self.request["summary"], reply["reason"])
                pass_on_notices(reply)
            return result
        except BaseException as error:
            self.abandon()
            if not isinstance(error, Error):
                raise
            note_failure(error)
            return MISS

    def _secret(self) -> str:
        credentials = self.agent.credentials
        if credentials:
            for text in self.key.strings:
                for value, name in credentials.items():
                    if value in text:
                        return name
        return ""

    def _use(self, hit: Json, data: memoryview) -> Any:
        result = load(self.codec, self.agent, hit, data, self)
        if result is not MISS:
            self._settle(hit.get("entry"))
        return result

    def leave_generators(self, states: dict[str, str]) -> None:
        for name, state in states.items():
            importlib.import_module(name)
            for draws in self._outer.draws_around() if self._outer else ():
                draws.seed(name, state)
            _generators.restore(name, state)

    def _settle(self, entry: Json | None) -> None:
        self.entry = entry
        outer = self._outer
        if outer and entry and outer.agent.directory == self.agent.directory:
            outer.report({"did": "step", "step": self.request, "watch_list": entry["watch_list"]})
        elif outer:
            outer.refuse(f"it calls {self.request['summary']}, whose result wasn't stored")

    @contextlib.contextmanager
    def observed(self) -> Iterator[None]:
        if self._call is None:
            yield
            return
        try:
            with _hooks.unobserved():
                self._observer = Observer(
                    self.agent, self._call, self.key, may_start_programs=self.may_start_programs
                )
                self._observer.draws = _generators.Draws() if self.watches_generators else None
            self._observer.cares = self.cares
            self._observer.outer = self._outer
            with _hooks.observing(self._observer):
                yield
        except BaseException:
            with _hooks.unobserved():
                self.abandon()
            raise

    def abandon(self) -> None:
        call, self._call = self._call, None
        if self._observer:
            self._observer.running = False
        if call is not None:
            self._settle(None)
            with contextlib.suppress(Error):
                self.agent.ask("abandon", {"call": call})

    def store(self, result: Any) -> Any:
        """Returns what the caller is to get."""
        if self._call is None or self._observer is None or not self._observer.running:
            return result
        try:
            with contextlib.ExitStack() as cleanup:
                self._observer.conclude()
                draws = self._observer.draws
                drawn, states = draws.conclude() if draws else ("", b"")
                reason = self._observer.unstorable or self._change() or drawn
                saved = _codecs.Saved(result)
                try:
                    saved = saved if reason else cleanup.enter_context(self.codec.save(result))
                except Exception as error:
                    reason = f"it can't be serialised ({error!r}); see serializer="
                saved.pieces = [states, *saved.pieces]
                self._finish(saved, reason)
                return saved.result
        finally:
            self.abandon()

    def _change(self) -> str:
        try:
            now = set(self.fields_now()) if self.fields_now else set(self.key.fields)
        except FingerprintError as error:
            return f"it changed what it uses, and then: {error}"
        for field in self.key.fields:
            # The key holds them as they were at the start, which is all that a hit needs.
            if field[0] in ("date", "settings"):
                continue
            if field not in now and not self.may_change(field):
                kind = "argument" if field[0] == "parameter" else field[0]
                return f"it changed the {kind} {field[1]!r}, which a hit wouldn't do"
        return ""

    def _finish(self, saved: _codecs.Saved, reason: str) -> None:
        texts = [text for text in (*self.key.strings, *self.key.paths) if _is_absolute(text)]
        foreign = [text for text in texts if not text.startswith(self.agent.workspace)]
        request: Json = {"call": self._call, "unstorable": reason, "texts": sorted(set(foreign))}
        if saved.files:
            request |= {"files": saved.files, "left_out": saved.left_out}
        try:
            pending = bytearray()
            for piece in [memoryview(piece) for piece in saved.pieces]:
                for at in range(0, len(piece), _PIECE_BYTES):
                    pending += piece[at : at + _PIECE_BYTES]
                    if len(pending) >= _PIECE_BYTES:
                        self.agent.ask("append", {"call": self._call} | _value(pending), pending)
                        pending = bytearray()
        except Error as error:
            request["unstorable"] = str(error)
        self._call = None
        try:
            reply, _ = self.agent.ask("finish", request | _value(pending), pending)
        except Error as error:
            # The agent has then put back what stood at the outputs.
            if "outputs" in self.request and error.code != "disconnected":
                self._settle(None)
                raise Error(reworded(str(error)), error.code) from None
            reply = {"outcome": "unstored", "reason": str(error)}
        if reply["outcome"] == "stored":
            self._settle(reply["entry"])
            self.codec.stored(reply["entry"], self.agent)
        else:
            self._not_stored(reply["reason"])
        pass_on_notices(reply)

    def _not_stored(self, reason: str) -> None:
        self._settle(None)
        warn(f"the result of {self.request['summary']} isn't stored: {reworded(reason)}")


def _value(data: bytearray) -> Json:
    return {"value": {"at": 0, "size": len(data)}}


def _is_absolute(text: str) -> bool:
    return text.startswith("/") and len(text) < 4096 and text.isprintable()
