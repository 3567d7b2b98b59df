"""A standalone Spark master with two workers, and a Spark Connect server, from the wheel."""

import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from window_pipeline_tests.servers.programs import free_port, library, program, running, wait_until

# Small and quick to start, since the data is small.
_JAVA = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xshare:auto"
JDBC_JAR = Path("/usr/share/java/postgresql.jar")
# A process starts one JVM for its drivers, with the options of whichever comes first.
_DRIVER = {"spark.driver.extraJavaOptions": _JAVA, "spark.driver.extraClassPath": str(JDBC_JAR)}
QUERY_OPTIONS = {
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
}


def _environment(folder):
    program("java")
    return {
        "SPARK_HOME": str(Path(library("pyspark").__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_DAEMON_MEMORY": "900m",
        "SPARK_DAEMON_JAVA_OPTS": _JAVA,
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }


def local_options(folder):
    """For a Spark within the test's own process."""
    program("java")
    return QUERY_OPTIONS | _DRIVER | {"spark.sql.warehouse.dir": str(folder / "warehouse")}


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for each in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()


@dataclass
class Cluster:
    folder: Path
    port: int
    stack: ExitStack
    workers: list

    @property
    def connection(self):
        options = {
            "spark.driver.host": "127.0.0.1",
            **_DRIVER,
            "spark.executor.extraJavaOptions": _JAVA,
            "spark.executor.memory": "600m",
            "spark.locality.wait": "0",
            "spark.sql.warehouse.dir": str(self.folder / "warehouse"),
        }
        master = f"spark://127.0.0.1:{self.port}"
        return {"type": "SPARK", "master": master, "sparkOptions": options | QUERY_OPTIONS}

    def start(self, name, port, *arguments):
        environment, log = _environment(self.folder), self.folder / f"{port}.log"
        command = [
            f"{environment['SPARK_HOME']}/bin/spark-class",
            f"org.apache.spark.deploy.{name}",
        ]
        where = ["--host", "127.0.0.1", "--port", port, "--webui-port", "0"]
        process = self.stack.enter_context(
            running([*command, *where, *arguments], port, log, **environment)
        )
        self.stack.callback(kill_tree, process)
        return process, log

    def add_worker(self):
        size = ("--cores", "1", "--memory", "700m", "--work-dir", self.folder / f"{free_port()}")
        process, log = self.start("worker.Worker", free_port(), *size, self.connection["master"])
        wait_until(lambda: "Successfully registered" in log.read_text(), process, log)
        self.workers.append(process)


@contextmanager
def standalone(folder):
    with ExitStack() as stack:
        cluster = Cluster(folder, free_port(), stack, [])
        cluster.start("master.Master", cluster.port)
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


@contextmanager
def connect_server(folder):
    environment, port = _environment(folder), free_port()
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    command = [
        f"{environment['SPARK_HOME']}/bin/spark-submit",
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *("--master", "local[1]"),
        *(part for key, value in settings.items() for part in ("--conf", f"{key}={value}")),
    ]
    with running(command, port, folder / "log", **environment) as process:
        try:
            url = f"sc://127.0.0.1:{port}"
            yield {"type": "SPARK_CONNECT", "url": url, "sparkOptions": QUERY_OPTIONS}
        finally:
            kill_tree(process)
