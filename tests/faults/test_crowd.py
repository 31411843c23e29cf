"""A thousand clients at once, of whom more than half never read their answers."""

import asyncio
import resource
import time
from collections import Counter

import grpc
import pytest

from scripts.project import CMAKE_BUILD
from tests.support.api import Api, digest_of

MIB = 1 << 20
OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    # Or gRPC would read ahead for those who don't.
    ("grpc.http2.bdp_probe", 0),
]
# The crowd asks for 5,400 MiB.
MOST_MEMORY = (2048 if CMAKE_BUILD.name == "sanitize" else 1024) * MIB
STEP = ("cp in out", "--no-observe", "-i", "in", "-o", "out")


async def look_up(channel, api):
    """Returns how the call ended, and how long it took."""
    start = time.monotonic()
    call = channel.unary_unary(api.path("Lookup"))(api.request("Lookup", fingerprints=[bytes(32)]))
    return (await call.code()).name, time.monotonic() - start


async def crowd(daemon, api, stalling, teammate):
    channels = [grpc.aio.insecure_channel(daemon.listen, OPTIONS) for _ in range(1000)]
    for first in range(0, len(channels), 50):
        await asyncio.gather(*(each.channel_ready() for each in channels[first : first + 50]))
    served = await asyncio.gather(*(look_up(channel, api) for channel in channels))
    assert Counter(code for code, _ in served) == {"OK": 1000}

    stalled = []
    for method, request in stalling:
        stalled += [each.unary_stream(api.path(method))(request) for each in channels[:300]]
        await asyncio.gather(*(call.initial_metadata() for call in stalled))
        channels = channels[300:] + channels[:300]
    refused = await asyncio.gather(*(look_up(channel, api) for channel in channels[:400]))
    assert "UNAVAILABLE" in {code for code, _ in refused} <= {"UNAVAILABLE", "OK"}
    assert max(seconds for _, seconds in refused) < 20

    # It is refused too, and tries again until the daemon has dropped those who stall.
    result = await asyncio.to_thread(teammate.sh, *STEP)
    assert result.outcome == "hit"
    await asyncio.gather(*(channel.close() for channel in channels))


def bring_crowd(team, daemon, rng):
    user, teammate = (team.user(server=daemon.address) for _ in range(2))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    large, batch = rng.randbytes(16 * MIB), rng.randbytes(2 * MIB)
    for who in (user, teammate):
        who.write("in", large)
    assert user.sh(*STEP).outcome == "stored"
    assert user.hasrun("put", user.write("batch", batch)).status == 0
    with grpc.insecure_channel(daemon.listen, OPTIONS) as channel:
        api = Api(channel)
    stalling = [
        ("Read", api.request("Read", digest=digest_of(large))),
        ("ReadBatch", api.request("ReadBatch", digests=[digest_of(batch)])),
    ]
    asyncio.run(crowd(daemon, api, stalling, teammate))


@pytest.mark.slow
def test_a_thousand_clients_take_bounded_memory_and_starve_nobody(team, rng):
    bring_crowd(team, team.daemon, rng)
    print(f"{team.daemon.peak_memory_bytes() / MIB:.0f} MiB at the peak")
    assert team.daemon.peak_memory_bytes() < MOST_MEMORY


@pytest.mark.slow
def test_the_harness_notices_a_daemon_that_refuses_nobody(team, rng):
    daemon = team.start_daemon(flags=["--memory", "100G"])
    with pytest.raises(AssertionError, match="UNAVAILABLE"):
        bring_crowd(team, daemon, rng)
    assert daemon.peak_memory_bytes() > 1024 * MIB
