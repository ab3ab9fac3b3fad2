import socket
from contextlib import suppress

import pytest

from ax_evals.server.web.protocol import MAX_UNANSWERED_REQUESTS

PROBE = b"GET /healthz HTTP/1.1\r\n\r\n"
LAST_PROBE = b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"


def exchange(server, sent):
    """All that the server sends before it closes the connection."""
    received = b""
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection, suppress(ConnectionError):
        connection.sendall(sent)
        while chunk := connection.recv(2**16):
            received += chunk
    return received


@pytest.mark.parametrize(("more", "answered"), [(0, MAX_UNANSWERED_REQUESTS), (1, 0), (1000, 0)])
def test_requests_sent_ahead_of_their_answers(server, more, answered):
    assert exchange(server, PROBE * (MAX_UNANSWERED_REQUESTS + more - 1) + LAST_PROBE).count(b"200 OK") == answered
    assert '"level":"error"' not in server.log()


def test_trailers_count_as_headers(server, api):
    head = f"POST /api/v1/whoami HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\nTransfer-Encoding: chunked\r\n"
    frame = head.encode() + b"Connection: close\r\n\r\n2\r\n{}\r\n0\r\nX-Trailer: %b\r\n\r\n"
    assert b"200 OK" in exchange(server, frame % (b"x" * 1000))
    assert b"200 OK" not in exchange(server, frame % (b"x" * 2**18))


def test_a_connection_outlives_a_refused_body(server):
    refused = b"POST /api/v1/whoami HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (2**22, b" " * 2**22)
    received = exchange(server, refused + LAST_PROBE)
    assert (received.count(b"401 Unauthorized"), received.count(b"200 OK")) == (1, 1)
