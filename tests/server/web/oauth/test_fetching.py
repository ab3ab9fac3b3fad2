"""The address guard is tested as a function, and downloads against a stand-in. Nothing here opens a connection."""

import asyncio

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ax_evals.server.web.oauth import fetching
from ax_evals.server.web.oauth.fetching import FetchError, check_addresses, download, is_public
from tests.support.processes import run_async

URL = "https://app.example.com:8443/client.json"
DOCUMENTATION_ADDRESSES = ["2001:db8::1", "192.0.2.1"]
NOT_PUBLIC = """
    0.0.0.0 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1
    192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::
    fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff0e::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused_even_beside_a_public_one(address):
    for addresses in ([address], ["1.1.1.1", address]):
        with pytest.raises(FetchError, match="no public address"):
            check_addresses(addresses)


@pytest.mark.parametrize("address", ["1.1.1.1", "172.32.0.1", "2606:4700::1111", "64:ff9b::1.1.1.1"])
def test_public_addresses(address):
    assert is_public(address)


@given(st.sampled_from(["10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"]).flatmap(lambda n: st.ip_addresses(network=n)))
def test_ipv6_cannot_disguise_a_private_address(address):
    tunnel = f"2002:{address.packed[:2].hex()}:{address.packed[2:].hex()}::1"
    assert not any(map(is_public, [f"::{address}", f"::ffff:{address}", f"64:ff9b::{address}", tunnel]))


def fetch_with(monkeypatch, resolve):
    monkeypatch.setattr(fetching, "_resolve", resolve)
    monkeypatch.setattr(fetching.httpx2, "AsyncClient", lambda **_: pytest.fail("It was about to connect"))
    return run_async(fetching.fetch_document(URL))


@pytest.mark.parametrize("addresses", [[], DOCUMENTATION_ADDRESSES])
def test_the_guard_comes_before_any_connection(monkeypatch, addresses):
    with pytest.raises(FetchError, match="no public address"):
        fetch_with(monkeypatch, lambda host: asyncio.sleep(0, addresses))


def test_the_whole_fetch_has_a_deadline(monkeypatch):
    monkeypatch.setattr(fetching, "MAX_SECONDS", 0.01)
    with pytest.raises(FetchError, match="took more than"):
        fetch_with(monkeypatch, lambda host: asyncio.Event().wait())


def download_from(answer):
    async def run():
        async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
            return await download(http, httpx2.URL(URL), DOCUMENTATION_ADDRESSES)

    return run_async(run())


def test_it_asks_the_checked_addresses_for_the_named_host():
    asked = []

    def answer(request):
        asked.append((request.url.host, request.headers["host"], request.extensions["sni_hostname"]))
        if len(asked) == 1:
            raise httpx2.ConnectError("No route")
        return httpx2.Response(200, stream=httpx2.ByteStream(b"{}"))

    assert download_from(answer) == b"{}"
    assert asked == [(address, "app.example.com:8443", "app.example.com") for address in DOCUMENTATION_ADDRESSES]


def test_a_redirect_is_not_followed():
    with pytest.raises(FetchError, match="answered 302"):
        download_from(lambda request: httpx2.Response(302, headers={"Location": "https://other.example.com/"}))


def test_an_endless_document_is_cut_off():
    class Endless(httpx2.AsyncByteStream):
        def __aiter__(self):
            return self

        async def __anext__(self):
            return b" " * 1000

    with pytest.raises(FetchError, match="larger than 16,384 bytes"):
        download_from(lambda request: httpx2.Response(200, stream=Endless()))
