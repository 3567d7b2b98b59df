"""Sign-in through a real authorization code flow, on 127.0.0.1."""

import httpx
import pytest

from window_pipeline_tests.api.test_page import FILE, NOW, Browser
from window_pipeline_tests.harness import payments
from window_pipeline_tests.people import close_day
from window_pipeline_tests.servers.oidc import oidc_provider

pytestmark = pytest.mark.slow

USERS = [
    {"sub": "1", "email": "Ann@example.com", "email_verified": True},
    {"sub": "2", "email": "bob@example.com", "email_verified": True, "groups": ["treasury"]},
    {"sub": "3", "email": "ann@example.com", "email_verified": False},
    {"sub": "4", "email": "cy@example.com", "email_verified": True},
]
APPROVERS = ["ann@Example.com", "group:treasury"]


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with oidc_provider(tmp_path_factory.mktemp("oidc"), *USERS) as issuer:
        yield issuer


def set_roles(site, issuer, **roles):
    site.write("secret", "s3cret")
    oidc = {"issuer": issuer, "clientId": "pay", "clientSecretRef": "file:secret", "roles": roles}
    site.write("settings.yaml", {"auth": {"oidc": oidc | {"scopes": ["email", "profile"]}}})


def way_back(browser, subject):
    """The address to which the provider sends them, once they have signed in there."""
    start = browser.get("/review/sign-in/provider", params={"then": FILE}, follow_redirects=False)
    assert "code_challenge=" in start.headers["location"]
    return httpx.post(start.headers["location"], data={"sub": subject}, trust_env=False).headers[
        "location"
    ]


def sign_in(site, subject):
    browser = Browser(site)
    return browser, browser.get(way_back(browser, subject))


@pytest.fixture
def waiting(site, issuer):
    set_roles(site, issuer, approver=APPROVERS, viewer=["sub:4"])
    site.set_action("send-to-bank", {"approval": {"approvers": 2}})
    close_day(site, 3, payments(1))
    return site


def test_listed_people_approve_and_a_later_listing_does_not_count(waiting, issuer):
    site = waiting
    (ann, page), (cy, _) = sign_in(site, "1"), sign_in(site, "4")
    assert (page.url.path, "ann@example.com · approver" in page.text) == (FILE, True)
    digest = ann.fields()["sha256"]
    ann.press("approve").raise_for_status()
    assert sign_in(site, "1")[0].press("approve", sha256=digest).status_code == 403
    assert cy.press("approve", sha256=digest).status_code == 403
    set_roles(site, issuer, approver=[*APPROVERS, "cy@example.com"])
    assert "after it was made" in cy.press("approve", sha256=digest).text
    set_roles(site, issuer, approver=APPROVERS)
    assert cy.get(FILE).status_code == 401
    sign_in(site, "2")[0].press("approve").raise_for_status()
    site.tick(NOW.isoformat())
    assert site.paid() == ["P1"]


def test_an_unverified_address_and_anothers_or_a_used_code_prove_nothing(waiting):
    impostor, page = sign_in(waiting, "3")
    assert (page.status_code, impostor.get(FILE).status_code) == (403, 401)
    ann, other = Browser(waiting), Browser(waiting)
    address = way_back(ann, "1")
    way_back(other, "4")
    cookies = dict(ann.cookies)
    assert [one.get(address).status_code for one in (other, Browser(waiting), ann)] == [
        403,
        403,
        200,
    ]
    other.cookies.clear()
    other.cookies.update(cookies)
    assert (other.get(address).status_code, other.get(FILE).status_code) == (403, 401)
