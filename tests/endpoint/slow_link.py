"""A way to a port on loopback that takes its time, and needs no rights."""

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress

HOST = "127.0.0.1"


@contextmanager
def slow_link(port, rtt, quic=False):
    """A port that passes everything on to `port` and back, half of `rtt` seconds later."""
    loop = asyncio.new_event_loop()
    sockets = []

    def opened(sock):
        sockets.append(sock)
        if not quic:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def carry(source, deliver):
        def arrive():
            data, sender = b"", None
            with suppress(OSError):
                data, sender = source.recvfrom(1 << 20)
            if not data:
                loop.remove_reader(source)
            loop.call_later(rtt / 2, hand_over, data, sender)

        def hand_over(data, sender):
            with suppress(OSError):  # That end has gone.
                deliver(data, sender)

        loop.add_reader(source, arrive)

    def accept():
        ends = opened(front.accept()[0]), opened(socket.create_connection((HOST, port)))
        for source, to in (ends, ends[::-1]):
            carry(source, lambda data, _, to=to: to.sendall(data) if data else to.shutdown(socket.SHUT_WR))

    def pass_datagram(data, client):
        if client not in backs:
            backs[client] = opened(socket.socket(type=socket.SOCK_DGRAM))
            backs[client].connect((HOST, port))
            carry(backs[client], lambda answer, _: front.sendto(answer, client))
        backs[client].send(data)

    front, backs = opened(socket.socket(type=socket.SOCK_DGRAM if quic else socket.SOCK_STREAM)), {}
    front.bind((HOST, 0))
    if quic:
        carry(front, pass_datagram)
    else:
        front.listen()
        loop.add_reader(front, accept)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield front.getsockname()[1]
    finally:
        loop.call_soon_threadsafe(loop.call_later, rtt, loop.stop)
        thread.join()
        loop.close()
        for sock in sockets:
            sock.close()
