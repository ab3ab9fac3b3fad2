import asyncio
import json

import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from ax_evals.server.settings import Settings
from ax_evals.server.web.overload import OverloadGuard
from tests.support.processes import run_async


async def forever(*_):
    await asyncio.Event().wait()


async def echo(scope, receive, send):
    await PlainTextResponse(await Request(scope, receive).body())(scope, receive, send)


async def call(app, path="/api/v1/whoami", receive=None, send=None):
    sent = []

    async def whole_body():
        return {"type": "http.request", "body": b"hello"}

    async def keep(message):
        sent.append(message)

    await app({"type": "http", "path": path, "state": {}}, receive or whole_body, send or keep)
    return sent


def test_refuses_work_beyond_capacity_but_answers_probes_and_recovers():
    async def scenario():
        release = asyncio.Event()

        async def slow(scope, receive, send):
            if scope["path"] != "/healthz":
                await release.wait()
            await echo(scope, receive, send)

        guard = OverloadGuard(slow, Settings(max_concurrent_requests=2, stall_seconds=60))
        admitted = [asyncio.create_task(call(guard)) for _ in range(2)]
        await asyncio.sleep(0)
        start, body = await call(guard)
        assert (start["status"], json.loads(body["body"])["code"]) == (503, "Unavailable")
        assert (b"retry-after", b"1") in start["headers"]
        assert (await call(guard, "/healthz"))[0]["status"] == 200
        release.set()
        assert [(await task)[0]["status"] for task in admitted] == [200, 200]
        assert (await call(guard))[0]["status"] == 200

    run_async(scenario())


@pytest.mark.parametrize("direction", ["receive", "send"])
def test_slow_clients_take_no_capacity(direction):
    async def scenario():
        guard = OverloadGuard(echo, Settings(max_concurrent_requests=1, stall_seconds=60))
        slow = [asyncio.create_task(call(guard, **{direction: forever})) for _ in range(3)]
        await asyncio.sleep(0)
        assert (await call(guard))[1]["body"] == b"hello"
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
        assert guard.working == 0

    run_async(scenario())


def test_a_stalled_upload_is_refused_by_name():
    start, body = run_async(
        call(OverloadGuard(echo, Settings(max_concurrent_requests=1, stall_seconds=0.01)), receive=forever)
    )
    assert start["status"] == 400
    assert "AX_STALL_SECONDS" in json.loads(body["body"])["message"]


def test_a_stalled_download_ends():
    guard = OverloadGuard(echo, Settings(max_concurrent_requests=1, stall_seconds=0.01))
    run_async(call(guard, send=forever))
    assert guard.working == 0


def test_unread_replies_past_their_share_are_given_up_early():
    async def reply(scope, receive, send):
        await send({"type": "http.response.body", "body": bytes(2**20)})

    async def scenario():
        guard = OverloadGuard(reply, Settings(max_bytes_in_flight=4 * 2**20, stall_seconds=600))
        *within, past = [asyncio.create_task(call(guard, send=forever)) for _ in range(3)]
        await past
        assert [task.done() for task in within] == [False, False]
        pieces = await call(guard)
        assert [(len(piece["body"]), piece["more_body"]) for piece in pieces[2:]] == [(2**18, True), (2**18, False)]

    run_async(asyncio.wait_for(scenario(), 60))


def test_a_stream_arrives_whole_in_small_pieces():
    chunk = bytes(range(251)) * 4000

    async def stream(scope, receive, send):
        await send({"type": "http.response.body", "body": chunk, "more_body": True})

    bodies = [message["body"] for message in run_async(call(OverloadGuard(stream, Settings())))]
    assert (len(bodies), b"".join(bodies)) == (4, chunk)
