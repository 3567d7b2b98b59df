"""A NameNode and a DataNode over a local folder, written from the WebHDFS REST specification."""

import json
import secrets
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class WebHdfs:
    def __init__(self, root):
        self.root = root
        self.token = secrets.token_urlsafe()
        self.port = None
        self.data_node_port = None
        """Where the NameNode sends its clients."""
        self._namespace = threading.Lock()

    def path_of(self, name):
        return self.root / name.lstrip("/")

    def name_node(self, method, path, query, handler):
        # A real one changes its namespace under one lock too.
        with self._namespace:
            return self._in_namespace(method, path, query, handler)

    def _in_namespace(self, method, path, query, handler):
        match method, query["op"]:
            case "GET", "GETFILESTATUS":
                return 200, {"FileStatus": _status(path, "")}
            case "GET", "LISTSTATUS" if path.is_file():
                return 200, {"FileStatuses": {"FileStatus": [_status(path, "")]}}
            case "GET", "LISTSTATUS":
                listed = [_status(child, child.name) for child in sorted(path.iterdir())]
                return 200, {"FileStatuses": {"FileStatus": listed}}
            case "PUT", "MKDIRS":
                path.mkdir(parents=True, exist_ok=True)
                return 200, {"boolean": True}
            case "PUT", "RENAME":
                target = self.path_of(query["destination"])
                target = target / path.name if target.is_dir() else target
                if can := path.exists() and target.parent.is_dir() and not target.exists():
                    path.rename(target)
                return 200, {"boolean": can}
            case "DELETE", "DELETE":
                if path.is_dir() and any(path.iterdir()):
                    return _exception(403, "PathIsNotEmptyDirectoryException")
                if existed := path.exists():
                    path.rmdir() if path.is_dir() else path.unlink()
                return 200, {"boolean": existed}
            case ("GET", "OPEN") | ("PUT", "CREATE"):
                return 307, f"http://127.0.0.1:{self.data_node_port}{handler.path}"
        return _exception(400, "IllegalArgumentException")

    def data_node(self, method, path, query, handler):
        if method == "GET":
            return 200, path.read_bytes()
        if path.exists() and query.get("overwrite") != "true":
            return _exception(403, "FileAlreadyExistsException")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.chmod(int(query.get("permission", "644"), 8))
        with path.open("wb") as file:
            file.write(handler.rfile.read(int(handler.headers["Content-Length"])))
        return 201, b""


def _status(path, suffix):
    status = path.stat()
    return {
        "pathSuffix": suffix,
        "type": "DIRECTORY" if path.is_dir() else "FILE",
        "length": 0 if path.is_dir() else status.st_size,
        "modificationTime": status.st_mtime_ns // 10**6,
    }


def _exception(status, name):
    return status, {"RemoteException": {"exception": name, "message": "as the name says"}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, cluster, node, *arguments):
        self._cluster, self._node = cluster, node
        super().__init__(*arguments)

    def do_GET(self):
        status, body = self._answer()
        self.send_response_only(status)
        if status == 307:
            self.send_header("Location", body)
            body = b""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_DELETE = do_GET

    def _answer(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if not url.path.startswith("/webhdfs/v1/"):
            return 404, b"<html>Not Found</html>"
        if not (query.get("user.name") or query.get("delegation") == self._cluster.token):
            return _exception(403, "InvalidToken")
        path = self._cluster.path_of(unquote(url.path.removeprefix("/webhdfs/v1")))
        try:
            return self._node(self.command, path, query, self)
        except (FileNotFoundError, NotADirectoryError):
            return _exception(404, "FileNotFoundException")


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Connections are cut on purpose."""


@contextmanager
def _serving(cluster, node):
    with _Server(("127.0.0.1", 0), partial(_Handler, cluster, node)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def webhdfs_server(root):
    cluster = WebHdfs(root)
    with (
        _serving(cluster, cluster.name_node) as cluster.port,
        _serving(cluster, cluster.data_node) as cluster.data_node_port,
    ):
        yield cluster
