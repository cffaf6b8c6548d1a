# mypy: disable-error-code="import-not-found,import-untyped"
# mypy: allow-subclassing-any, allow-untyped-decorators
"""A register of employers, on Spyne. Arguments: PORT TLS_PORT. What it accepts goes to calls.jsonl.

/open/1.1, /basic/1.2, /token/1.1 and so on are SOAP, with that kind of login.
/status/N is plain HTTP, and answers with that status. /status/never does not answer.
"""

import base64
import hashlib
import io
import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from spyne import Application, Fault, ServiceBase, Unicode, rpc
from spyne.protocol.soap import Soap11, Soap12
from spyne.server.wsgi import WsgiApplication

USER, PASSWORD = "partner", "s3cret/<pw>"
WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
JOURNAL = Path("calls.jsonl")
LOCK = threading.Lock()
JOURNAL.touch()
CALLS = [json.loads(line) for line in JOURNAL.read_text().splitlines()]
IDS = {call["idempotency_key"] or call["id"]: call["id"] for call in CALLS if call["operation"] == "RegisterEmployer"}


def record(handler: "Handler", operation: str, **fields: Any) -> None:
    call = fields | {
        "operation": operation,
        "idempotency_key": handler.headers["Idempotency-Key"],
        "headers": {name.lower(): value for name, value in handler.headers.items()},
        "client_port": handler.client_address[1],
    }
    with JOURNAL.open("a") as journal:
        journal.write(json.dumps(call) + "\n")


def has_token(envelope: Any) -> bool:
    token = envelope.find(f"*/*/{{{WSS}-wssecurity-secext-1.0.xsd}}UsernameToken")
    if token is None or token.findtext("{*}Username") != USER:
        return False
    password, expected = token.find("{*}Password"), PASSWORD
    if password.get("Type") == f"{WSS}-username-token-profile-1.0#PasswordDigest":
        created = token.findtext(f"{{{WSS}-wssecurity-utility-1.0.xsd}}Created")
        salted = base64.b64decode(token.findtext("{*}Nonce")) + (created + PASSWORD).encode()
        expected = base64.b64encode(hashlib.sha1(salted).digest()).decode()
    return bool(password.text == expected)


def admit(context: Any, name: str | None) -> "Handler":
    handler: Handler = context.transport.req_env["handler"]
    if handler.path.startswith("/token") and not has_token(context.in_document):
        raise Fault("Client.FailedAuthentication", "The token is wrong")
    if not name:
        raise Fault("Client.NoName", "An employer needs a name")
    if name == "Server Fault":
        raise Fault("Server", "The register broke down")
    return handler


class Register(ServiceBase):
    @rpc(Unicode, Unicode, Unicode, _returns=Unicode, _out_variable_name="id")
    def RegisterEmployer(context: Any, employer_id: str, name: str, province: str) -> str:
        handler = admit(context, name)
        fresh = f"CMS-{1001 + len(IDS)}"
        given: str = IDS.setdefault(handler.headers["Idempotency-Key"] or fresh, fresh)
        record(handler, "RegisterEmployer", id=given, employer_id=employer_id, name=name, province=province)
        return given

    @rpc(Unicode, Unicode, Unicode, _returns=Unicode, _out_variable_name="id")
    def UpdateEmployer(context: Any, id: str, name: str, province: str) -> str:
        handler = admit(context, name)
        if id not in IDS.values():
            raise Fault("Client.UnknownEmployer", f"No employer has the id {id}")
        record(handler, "UpdateEmployer", id=id, name=name, province=province)
        return id


def application(version: Any, validator: str) -> Any:
    protocols = {"in_protocol": version(validator=validator), "out_protocol": version()}
    return WsgiApplication(Application([Register], "urn:cms", name=version.__name__, **protocols))


# Spyne cannot write a schema's fault in SOAP 1.2.
APPLICATIONS = {"1.1": application(Soap11, "lxml"), "1.2": application(Soap12, "soft")}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        _, kind, detail = self.path.split("/")
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if kind == "status":
            with LOCK:
                record(self, self.command, text=body.decode())
            if detail == "never":
                threading.Event().wait()
            self.answer(int(detail), "text/plain", b"re: " + body)
        elif kind == "basic" and self.headers["Authorization"] != login:
            self.answer(401, "text/plain", f"Refused: {self.headers['Authorization']}".encode())
        else:
            self.call(APPLICATIONS[detail], body)

    do_PUT = do_POST

    def call(self, soap: Any, body: bytes) -> None:
        environment = {
            "REQUEST_METHOD": "POST",
            "PATH_INFO": self.path,
            "QUERY_STRING": "",
            "SERVER_NAME": "127.0.0.1",
            "SERVER_PORT": "80",
            "CONTENT_TYPE": self.headers["Content-Type"],
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
            "handler": self,
        }
        head: list[Any] = []
        with LOCK:
            content = b"".join(soap(environment, lambda status, headers: head.extend([status, dict(headers)])))
        self.answer(int(head[0][:3]), head[1]["Content-Type"], content)

    def answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        if "X-Retry-After" in self.headers:
            self.send_header("Retry-After", self.headers["X-Retry-After"])
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    tls.load_cert_chain("server.pem", "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    secure = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    secure.socket = tls.wrap_socket(secure.socket, server_side=True)
    threading.Thread(target=secure.serve_forever, daemon=True).start()
    plain = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("The service is ready.", flush=True)
    plain.serve_forever()


main()
