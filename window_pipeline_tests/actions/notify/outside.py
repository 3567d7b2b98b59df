"""The services that NOTIFY and INVOKE_EXTERNAL talk to, wired into a project."""

from contextlib import contextmanager

from window_pipeline.actions.ingest.file_to_events import FileToEvents
from window_pipeline.errors import PipelineError
from window_pipeline.project.load import load_project
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.dry_run import dry_run_pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import at
from window_pipeline_tests.servers.http import HttpServer
from window_pipeline_tests.servers.smtp import PASSWORD, SmtpServer

SLACK_PATH = "/services/T01/B02/slack-secret-77"
TEAMS_TARGET = "/workflows/9/invoke?sp=%2Frun&sig=teams-secret-78"
HOOK_PATH = "/hook-secret-79"
ROUTING_KEY = "pagerdutysecret00000000000000080"
TOKEN = "api-secret-81"
SECRETS = ("slack-secret", "teams-secret", "hook-secret", ROUTING_KEY, TOKEN, PASSWORD)
VARIABLES = ("SLACK_URL", "TEAMS_URL", "HOOK_URL", "ROUTING_KEY", "API_TOKEN", "MAIL_PASSWORD")

RECIPIENTS = {
    "EMAIL": ["ops@example.com"],
    "SLACK": ["#ops"],
    "MS_TEAMS": ["Treasury"],
    "PAGERDUTY": ["payments"],
    "WEBHOOK": ["${HOOK_URL}"],
}

AWKWARD = 'a", "b": "\\ {{x}} <!channel> & [y](z) ../..%2F?c=1#\r\nBcc: x@example.com\n.\nlast'


def fail_collecting(monkeypatch):
    """Make the sample's first poll fail with AWKWARD. Return the `error` that ON_ERROR gets."""

    def fail(*_):
        raise PipelineError(AWKWARD)

    monkeypatch.setattr(FileToEvents, "run", fail)
    return f"collect: {AWKWARD}"


class Outside:
    def __init__(self, site, web, mail):
        self.site = site
        self.web = web
        self.mail = mail
        self._order = 10

    def notify(self, action_id, condition, channel, template, action=None, **config):
        given = {"channel": channel, "template": template, "recipients": RECIPIENTS[channel]}
        self._add(action_id, condition, "NOTIFY", given | config, action)

    def invoke(self, action_id, condition, path, action=None, **config):
        given = {"integrationId": "erp"} | ({} if path is None else {"pathTemplate": path})
        self._add(action_id, condition, "INVOKE_EXTERNAL", given | config, action)

    def texts(self):
        """What the webhook has been told."""
        return [request.json["text"] for request in self.web.to(HOOK_PATH)]

    def dry_tick(self, now):
        """What a dry run shows, by title."""
        shown, clock = {}, Clock(at(now))
        with dry_run_pipeline(
            load_project(self.site.root), lambda _, title, body: shown.update({title: body})
        ) as pipeline:
            run_until_idle.tick(
                pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, lambda *_: None)
            )
        return shown

    def leaks(self, *texts):
        """The secrets found in the texts or anywhere in the project, Dagster's logs included."""
        stored = [path.read_bytes() for path in self.site.files(self.site.root)]
        places = [*stored, *(text.encode() for text in (*texts, *self.site.log))]
        return [secret for secret in SECRETS if any(secret.encode() in one for one in places)]

    def _add(self, action_id, condition, type_, config, keys):
        self._order += 1
        self.site.add_action(action_id, condition, type_, self._order, config, **keys or {})


@contextmanager
def wired(site, monkeypatch):
    with HttpServer() as web, SmtpServer(site.root.parent) as mail:
        urls = (web.url + target for target in (SLACK_PATH, TEAMS_TARGET, HOOK_PATH))
        for name, value in zip(VARIABLES, (*urls, ROUTING_KEY, TOKEN, PASSWORD), strict=True):
            monkeypatch.setenv(name, value)
        pager = {"endpoint": f"{web.url}/v2/enqueue", "credentialRef": "env:ROUTING_KEY"}
        erp = {"baseUrl": web.url, "authType": "BEARER_TOKEN", "credentialRef": "env:API_TOKEN"}
        site.set_integration("mail", **mail.keys)
        site.set_integration("slack", type="SLACK", credentialRef="env:SLACK_URL")
        site.set_integration("teams", type="MS_TEAMS", credentialRef="env:TEAMS_URL")
        site.set_integration("pager", type="PAGERDUTY", **pager)
        site.set_integration("erp", type="REST_API", **erp)
        yield Outside(site, web, mail)
