"""A server with one of the habits that real ones have. It speaks X25519 whatever it is told."""

import os
import signal
import socket
import ssl
import sys
import time
from contextlib import suppress

habit, address, port, chain, key, page_bytes = sys.argv[1:]
page = b"x" * int(page_bytes)
CHUNKS = b"".join(b"%x;a=b\r\n%s\r\n" % (len(part), part) for part in (page[:7], page[7:], b""))
ANSWERS = {
    "chunked": b"HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n" + CHUNKS,
    "unsized": b"HTTP/1.0 200 OK\r\nServer: " + b"s" * 999 + b"\r\n\r\n" + page,
    "short": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc",
    "missing": b"HTTP/1.1 404 Not Found\r\nContent-Length: %d\r\n\r\n" % len(page) + page,
}
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(chain, key)
context.set_ecdh_curve("X25519")
if habit == "named":
    context.sni_callback = lambda _, name, __: (
        None if name == "server.test" else ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
    )
if habit == "disowning":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
if habit == "refusing":
    sys.exit("unknown curve")
if habit == "leaking":
    with open(key) as secret:  # noqa: PTH123
        sys.exit(f"cannot use this key:\n{secret.read()}\x1b[2Jgiving up")
if habit == "deaf":
    print("waiting for a licence", flush=True)
    time.sleep(600)
listener, held = socket.create_server((address, int(port))), []
if habit == "daemon":
    if os.fork():
        os._exit(0)
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if not os.fork():
        time.sleep(600)


def converse(plain):
    connection = context.wrap_socket(plain, server_side=True)
    if habit == "holding":
        held.append(connection)
        return
    if connection.recv(4096) and page:
        connection.sendall(ANSWERS[habit])
    with suppress(OSError):
        connection.unwrap()
    connection.close()


for served in range(100_000):
    plain, _ = listener.accept()
    if habit == "crashing" and served == 3:
        sys.exit("out of widgets")
    if habit == "forking":
        if not os.fork():
            while time.process_time() < 0.02:
                pass
            converse(plain)
            os._exit(0)
        plain.close()
        os.wait()
        continue
    with suppress(OSError):
        converse(plain)
