"""The addresses of this server. On loopback it has several, since people type `localhost` and `127.0.0.1` alike."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from ax_evals.server.settings import LOOPBACK_HOSTS


def own_origins(public_url: str) -> list[str]:
    url = urlsplit(public_url)
    if url.scheme != "http" or url.hostname not in LOOPBACK_HOSTS:
        return [public_url]
    port = f":{url.port}" if url.port else ""
    return [f"http://[{host}]{port}" if ":" in host else f"http://{host}{port}" for host in LOOPBACK_HOSTS]


def addressed_origin(headers: Headers, public_url: str) -> str:
    """The one of its own origins that the request named, and otherwise the public one."""
    named = f"http://{headers.get('host', '').lower()}"
    return named if named in own_origins(public_url) else public_url
