"""Fetches a small document from an address that a stranger chose, without letting them reach a private network."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2

MAX_BYTES = 16 * 1024
MAX_SECONDS = 5

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, though some Python versions say so: protocol assignments, tunnels to IPv4, and Azure's platform address.
_SPECIAL = [
    ip_network(network)
    for network in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16", "3fff::/20")
]


class FetchError(Exception):
    """Its message completes "The document could not be fetched: ...", and repeats nothing from the other side."""


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


def check_addresses(addresses: list[str]) -> None:
    """An unknown name and a private one get the same error, so that internal names cannot be probed."""
    if not addresses or not all(map(is_public, addresses)):
        raise FetchError("its host has no public address")


async def fetch_document(url: str) -> bytes:
    try:
        async with asyncio.timeout(MAX_SECONDS):
            target = httpx2.URL(url)
            addresses = await _resolve(target.raw_host)
            check_addresses(addresses)
            async with httpx2.AsyncClient(trust_env=False, timeout=httpx2.Timeout(MAX_SECONDS, connect=2)) as http:
                return await download(http, target, addresses)
    except TimeoutError:
        raise FetchError(f"it took more than {MAX_SECONDS} seconds") from None
    except (httpx2.InvalidURL, UnicodeError):
        raise FetchError("its address is not valid") from None


async def _resolve(host: bytes) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return [str(address[0]) for *_, address in found]


async def download(http: httpx2.AsyncClient, url: httpx2.URL, addresses: list[str]) -> bytes:
    """Connects to the addresses that were checked and never to the name, which could resolve differently now."""
    headers = {"Host": url.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
    for address in addresses:
        try:
            async with http.stream(
                "GET",
                url.copy_with(host=address),
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode()},
                follow_redirects=False,
            ) as response:
                return await _read(response)
        except httpx2.HTTPError:
            continue
    raise FetchError("its host did not answer over HTTPS")


async def _read(response: httpx2.Response) -> bytes:
    if response.status_code != 200:
        raise FetchError(f"its host answered {response.status_code}, where only 200 is accepted")
    body = b""
    async for chunk in response.aiter_raw():  # Raw, so that nothing is decompressed.
        body += chunk
        if len(body) > MAX_BYTES:
            raise FetchError(f"it is larger than {MAX_BYTES:,} bytes")
    return body
