"""For each file channel, an inbox and an outbox as their other users see them."""

import base64
from contextlib import ExitStack
from uuid import uuid4

import pytest

from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline_tests.servers import azurite, minio, sftp
from window_pipeline_tests.servers.proxy import Proxy


class Place:
    """Paths start at the place's own top: `in/pay.csv`."""

    wrong_secret = "not-the-secret"

    def __init__(self, root, secret=None):
        self.root = root
        self.proxy = Proxy()
        self.secret = secret
        self.keys = {}
        self._channels = ExitStack()
        if secret:
            self.set_secret(secret)

    def set_secret(self, secret):
        (self.root / "secret").write_text(secret)
        self.keys["credentialRef"] = f"file:{self.root / 'secret'}"

    def settings(self, **keys):
        keys = {"id": "partner", **self.keys, **keys}
        return INTEGRATION_TYPES[keys["type"]].model_validate(keys)

    def open(self, **keys):
        """A new channel, as a new worker would have."""
        return self._channels.enter_context(self.settings(**keys).open(self.root))

    def upload(self, channel, name, content, keep_days=None):
        token = uuid4().hex
        (self.root / token).write_bytes(content)
        return channel.upload(self.root / token, name, token, keep_days)

    def deliver(self, name, content, keep_days=None, **keys):
        channel = self.open(**keys)
        channel.publish(name, self.upload(channel, name, content, keep_days))

    def visible(self):
        """What a receiver finds who leaves hidden files alone."""
        return {path: content for path, content in self.files().items() if "/." not in path}

    def close(self):
        self._channels.close()
        self.proxy.close()


class FolderPlace(Place):
    def __init__(self, root, top, secret=None):
        super().__init__(root, secret)
        self.top = top
        for name in ("in", "out"):
            (top / name).mkdir(parents=True)
            (top / name).chmod(0o777)

    def put(self, path, content):
        (self.top / path).parent.mkdir(exist_ok=True)
        (self.top / path).unlink(missing_ok=True)
        (self.top / path).write_bytes(content)

    def remove(self, path):
        (self.top / path).unlink()

    def files(self):
        paths = (path for path in self.top.rglob("*") if path.is_file())
        return {str(path.relative_to(self.top)): path.read_bytes() for path in paths}


class LocalPlace(FolderPlace):
    def __init__(self, root):
        super().__init__(root, root / "top")
        self.keys |= {"type": "LOCAL", "inboundDirectory": "top/in", "outboundDirectory": "top/out"}
        self.missing = {"inboundDirectory": "absent"}
        self.elsewhere = "top/done"


class SftpPlace(FolderPlace):
    def __init__(self, root, server):
        super().__init__(root, server.new_folder(), server.private_key.read_text())
        self.server = server
        self.port = self.proxy.route(server.port)
        self.known_hosts = root / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {server.host_key()}\n")
        self.keys |= {
            "type": "SFTP",
            "host": "127.0.0.1",
            "port": self.port,
            "username": sftp.USER,
            "knownHostsFile": str(self.known_hosts),
            "remoteInboundDirectory": f"{self.top}/in",
            "remoteOutboundDirectory": f"{self.top.name}/out/",
        }
        self.missing = {"remoteInboundDirectory": "absent"}
        self.elsewhere = f"{self.top}/done"

    def close(self):
        super().close()
        self.server.refuse()


class ServerPlace(FolderPlace):
    def __init__(self, root, server, port):
        super().__init__(root, server.new_folder(), server.password)
        self.server = server
        self.keys |= {
            "host": "127.0.0.1",
            "port": self.proxy.route(port),
            "username": sftp.USER,
            "remoteInboundDirectory": f"{self.top.name}/in",
            "remoteOutboundDirectory": f"{self.top.name}/out",
        }
        self.missing = {"remoteInboundDirectory": "absent"}
        self.elsewhere = f"{self.top.name}/done"


class OtherSftpPlace(ServerPlace):
    """On a server that is not OpenSSH."""

    def __init__(self, root, server, port):
        super().__init__(root, server, port)
        (root / "known_hosts").write_text(f"[127.0.0.1]:* {server.host_key()}\n")
        self.keys |= {"type": "SFTP", "knownHostsFile": str(root / "known_hosts")}


class FtpsPlace(ServerPlace):
    """Only the commands pass the proxy. The data goes past it."""

    def __init__(self, root, server):
        super().__init__(root, server, server.ports["ftps"])
        self.keys |= {"type": "FTPS", "caFile": str(server.folder / "ca.pem")}


class HdfsPlace(FolderPlace):
    def __init__(self, root, cluster):
        super().__init__(root, cluster.root / "data", cluster.token)
        self.cluster = cluster
        cluster.data_node_port = self.proxy.route(cluster.data_node_port)
        self.keys |= {
            "type": "HDFS",
            "endpoint": f"http://127.0.0.1:{self.proxy.route(cluster.port)}",
            "inboundDirectory": "/data/in",
            "outboundDirectory": "/data/out",
        }
        self.missing = {"inboundDirectory": "/absent"}
        self.elsewhere = "/data/done"


class BucketPlace(Place):
    def __init__(self, root, type_, port, name, secret=None):
        super().__init__(root, secret)
        self.keys |= {
            "type": type_,
            "endpoint": f"http://127.0.0.1:{self.proxy.route(port)}",
            "bucketName": name,
            "inboundPrefix": "in",
            "outboundPrefix": "/out/",
            "multipartThresholdMb": 5,
        }
        self.missing = {"bucketName": "absent"}
        self.elsewhere = "done"


class S3Place(BucketPlace):
    wrong_secret = f"{minio.ACCESS_KEY}:not-the-secret"

    def __init__(self, root, server, **bucket_options):
        name = server.new_bucket(**bucket_options)
        super().__init__(root, "S3", server.port, name, f"{minio.ACCESS_KEY}:{server.secret}")
        self.keys["region"] = "us-east-1"
        self.secret = server.secret
        self.client, self.bucket = server.client, {"Bucket": name}

    def put(self, path, content):
        self.client.put_object(**self.bucket, Key=path, Body=content)

    def remove(self, path):
        self.client.delete_object(**self.bucket, Key=path)

    def files(self):
        listed = self.client.list_objects_v2(**self.bucket).get("Contents", ())
        return {
            item["Key"]: self.client.get_object(**self.bucket, Key=item["Key"])["Body"].read()
            for item in listed
        }


class GcsPlace(BucketPlace):
    def __init__(self, root, server):
        self.bucket = server.new_bucket()
        super().__init__(root, "GCS", server.port, self.bucket.name)

    def put(self, path, content):
        self.bucket.blob(path).upload_from_string(content)

    def remove(self, path):
        self.bucket.delete_blob(path)

    def files(self):
        names = [blob.name for blob in self.bucket.list_blobs()]
        return {name: self.bucket.blob(name).download_as_bytes() for name in names}


class AdlsPlace(BucketPlace):
    wrong_secret = base64.b64encode(b"not the secret").decode()

    def __init__(self, root, server):
        self.container = server.new_container()
        super().__init__(root, "ADLS", server.port, self.container.container_name, server.key)
        self.keys["endpoint"] += f"/{azurite.ACCOUNT}"

    def put(self, path, content):
        self.container.upload_blob(path, content, overwrite=True)

    def remove(self, path):
        self.container.delete_blob(path)

    def files(self):
        names = [blob.name for blob in self.container.list_blobs()]
        return {name: self.container.download_blob(name).readall() for name in names}


def only(*kinds):
    """Run a test that takes `place` on these channels alone."""
    return pytest.mark.parametrize("place", kinds, indirect=True)
