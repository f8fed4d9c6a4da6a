"""A server that pauses before a page's head and before its body, each time for longer. It never closes."""

import itertools
import socket
import ssl
import sys
import time
from contextlib import suppress

address, port, chain, key, page_bytes = sys.argv[1:]
head = f"HTTP/1.1 200 OK\r\nContent-Length: {page_bytes}\r\nConnection: close\r\n\r\n"
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(chain, key)
context.num_tickets = 0
listener, held = socket.create_server((address, int(port))), []
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

for number in itertools.count(1):
    with suppress(OSError):
        held.append(connection := context.wrap_socket(listener.accept()[0], server_side=True))
        connection.recv(4096)
        for part in (head, "x" * int(page_bytes)):
            time.sleep(0.04 * number)
            connection.sendall(part.encode())
