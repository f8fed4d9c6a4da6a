"""Servers that pqtap does not start. `python servers.py KIND PORT ...` prints a line once it listens."""

import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def classical(port, folder, newest="TLSv1_3"):
    """HTTPS without ML-KEM. Each connection is logged, and gets the folder's present chain and name."""

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            with Path(folder, "connections").open("a") as log:
                print(time.monotonic(), file=log)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(f"{folder}/chain.pem", f"{folder}/key.pem")
            context.set_ecdh_curve("X25519")
            context.maximum_version = ssl.TLSVersion[newest]
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def version_string(self):
            return Path(folder, "software").read_text()

        def do_HEAD(self):
            if (once := Path(folder, "drop-once")).exists():
                once.unlink()
                return
            self.send_response(200)
            self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6

        def server_bind(self):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(self.server_address)  # without looking up its own name

    server = Server(("::", int(port)), Handler)
    print(flush=True)
    server.serve_forever()


def reading_once(port, backend):
    """A proxy that drops a connection unless its first read has the whole ClientHello."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve(client):
        time.sleep(0.03)  # Segments that follow each other closely have arrived by now.
        hello = client.recv(65536)
        with client:
            if len(hello) >= 5 + int.from_bytes(hello[3:5]):
                with socket.create_connection(("127.0.0.1", int(backend))) as server:
                    server.sendall(hello)
                    threading.Thread(target=copy, args=(client, server)).start()
                    copy(server, client)

    listener = socket.create_server(("", int(port)))
    print(flush=True)
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],)).start()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
