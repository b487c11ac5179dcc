import email
import email.policy
import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, TCPServer


@contextmanager
def mail_server():
    """A loopback SMTP server. `messages` has the mails that it took, and `recipients` their envelopes' addresses."""

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            while (line := self.rfile.readline()) and (verb := line[:4].upper()) != b"QUIT":
                if verb == b"RCPT":
                    server.recipients.append(line.decode().partition("<")[2].partition(">")[0])
                if verb == b"DATA":
                    self.wfile.write(b"354 go on\r\n")
                    lines = (each.removeprefix(b".") for each in iter(self.rfile.readline, b".\r\n"))
                    server.messages.append(email.message_from_bytes(b"".join(lines), policy=email.policy.default))
                self.wfile.write(b"250 ok\r\n")
            self.wfile.write(b"221 bye\r\n")

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.recipients = [], []
        server.url = f"mailto://127.0.0.1:{server.server_address[1]}?from=oddlot@example.com&to=oncall@example.com"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
