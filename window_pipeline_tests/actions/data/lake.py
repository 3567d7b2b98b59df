"""A feed in the test site, written as SDLB's users write theirs."""

from contextlib import closing

from window_pipeline.operations import windows
from window_pipeline.runtime import feeds
from window_pipeline.tables.base import Selection
from window_pipeline.tables.opening import open_dataset
from window_pipeline_tests.harness import CUT_OFF


def csv(name, more=""):
    return f'{name} {{ type = CsvFileDataObject, path = "data/~{{id}}", {more} }}\n'.replace(
        ",  }", " }"
    )


def delta(name, more="", key="id"):
    table = f"table {{ name = t, primaryKey = [{key}] }}"
    return (
        f'{name} {{ type = DeltaLakeTableDataObject, path = "data/~{{id}}", {table}\n {more} }}\n'
    )


def iceberg(name, more="", key="id"):
    return delta(name, more, key).replace("DeltaLake", "Iceberg")


def copy(mode, name="load", source="src", target="tgt", more=""):
    mode = mode and f"executionMode {{ {mode} }}"
    return f"{name} {{ type = COPY, inputId = {source}, outputId = {target}\n{mode}\n{more} }}\n"


class Lake:
    def __init__(self, site):
        self.site = site
        self.data = site.root / "data"
        self.last = None

    def define(self, objects, actions, feed="lake"):
        self.site.write(
            f"profiles/{feed}.conf", f"dataObjects {{\n{objects}\n}}\nactions {{\n{actions}\n}}\n"
        )

    def put(self, path, text):
        self.site.write(f"data/{path}", text)

    def run(self, feed="lake", now=CUT_OFF, actions=None, partitions=(), refresh=False):
        """Each action's status."""
        profile = self.site.pipeline().project.profile(feed)
        request = feeds.Request(actions, feeds.partition_values(partitions), refresh)
        self.last = self.site.operate(windows.run_feed, profile, request, now=now).id
        return self.statuses()

    def statuses(self):
        results = self.site.window(self.last)["actionResults"]
        return {result["actionId"]: result["status"] for result in results}

    def result(self, action_id):
        return self.site.results(action_id, self.last)[-1]

    def rows(self, name, *columns):
        """Sorted; values if one column is named, tuples if several, else dicts."""
        with closing(open_dataset(self.site.pipeline().project, name)) as dataset:
            source = dataset.source(Selection())
            parts = source.parts if source else ()
            rows = [row for part in parts for batch in part() for row in batch.to_pylist()]
        if len(columns) == 1:
            return sorted((row[columns[0]] for row in rows), key=str)
        return sorted((tuple(r[c] for c in columns) if columns else r for r in rows), key=str)

    def files(self, name):
        folder = self.data / name
        paths = (path.relative_to(folder).as_posix() for path in self.site.files(folder))
        return [path for path in paths if not any(p[0] in "._" for p in path.split("/"))]
