"""Loopback servers that answer, or fail, as NameNodes, datanodes and gateways do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DATA = bytes(range(256)) * 40
STATUS = {"type": "FILE", "length": len(DATA), "modificationTime": 1}
REDIRECT = "namenoderpcaddress=ns&createparent=true"


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append(self.query)
        self.server.behave(self)

    do_GET = do_PUT = answer  # noqa: N815

    def reply(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, exception, message=""):
        self.reply(403, {"RemoteException": {"exception": exception, "message": message}})

    def wanted(self):
        return DATA[int(self.query["offset"]) :][: int(self.query["length"])]

    def read_upload(self):
        self.query["upload"] = b""
        while size := int(self.rfile.readline(), 16):
            self.query["upload"] += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, behave, host):
        super().__init__((host, 0), Request)
        self.behave, self.requests, self.stopping = behave, [], threading.Event()
        self.host, self.port = self.server_address
        self.address = f"{self.host}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


def datanode(request):
    if request.query["op"] == "OPEN":
        request.reply(200, request.wanted())
    else:
        request.read_upload()
        request.reply(201)


def short_datanode(request):
    """Ends the body early under status 200, as one does that loses its block."""
    request.reply(200, b"", **{"Content-Length": len(request.wanted())})
    request.close_connection = True


def silent_datanode(request):
    request.server.stopping.wait()
    request.close_connection = True


def namenode(*datanodes, **block_fields):
    """Every file is one block on all the datanodes. Writers are sent to the last of them."""
    locations = [{"ipAddr": d.host, "hostName": d.host, "infoPort": d.port} for d in datanodes]
    block = {"startOffset": 0, "block": {"numBytes": len(DATA), "blockId": 1}}
    blocks = [block | {"locations": locations} | block_fields]
    located = {"fileLength": len(DATA), "isUnderConstruction": False, "locatedBlocks": blocks}
    answers = {
        "GETFILESTATUS": {"FileStatus": STATUS},
        "GET_BLOCK_LOCATIONS": {"LocatedBlocks": located},
        "CREATE": {"Location": f"http://{datanodes[-1].address}/?{REDIRECT}"},
    }
    return lambda request: request.reply(200, answers[request.query["op"]])


def gateway(answer_create):
    """HttpFS serves the data itself, and knows nothing of blocks."""

    def behave(request):
        match request.query["op"]:
            case "GETFILESTATUS":
                request.reply(200, {"FileStatus": STATUS})
            case "OPEN":
                request.reply(200, request.wanted())
            case "CREATE":
                answer_create(request, f"http://{request.server.address}/?op=CREATE&data=true")
            case _:
                request.refuse("IllegalArgumentException", "Invalid Operation")

    return behave
