"""Signing in, and sharing the `ee` client with its user. An offline engine stands in for the live service."""

import json
import socket
from types import SimpleNamespace

import ee
import httplib2
import pytest
from engine_data import put
from google.auth import identity_pool
from google.auth.credentials import AnonymousCredentials
from google.oauth2 import service_account
from googleapiclient.errors import HttpError

from gee_drought import Connection, DroughtError, Study
from gee_drought.core.grid import Grid
from gee_drought.earthengine import client
from gee_drought.earthengine.connection import GOOGLES_VARIABLE, KEY_VARIABLE
from gee_drought.offline import Engine

GRID, POINT = Grid("EPSG:4326", 1, 0, 1, 1, 1), [0.5, 0.5]
SETTINGS = ("credentials", "cloud_api_user_project", "http_transport", "deadline_ms", "max_retries", "user_agent")


@pytest.fixture(autouse=True)
def new_client(monkeypatch):
    for variable in (KEY_VARIABLE, GOOGLES_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(ee._state, "_state", None)
    monkeypatch.setattr(ee.deprecation, "_FetchDataCatalogStac", dict)


@pytest.fixture
def live(tmp_path, monkeypatch):
    """The service. ee.Initialize reaches it in place of Google, and `live.calls` has the arguments."""
    engine, initialize = Engine(tmp_path / "live", generated=False, announce_tiles=print), ee.Initialize
    engine.calls = []

    def redirected(credentials="persistent", **arguments):
        if "http_transport" not in arguments:
            engine.calls.append({"credentials": credentials, **arguments})
            credentials, arguments["http_transport"] = AnonymousCredentials(), engine
        initialize(credentials, **arguments)

    monkeypatch.setattr(ee, "Initialize", redirected)
    return engine


def settings():
    return {name: getattr(ee.data._get_state(), name) for name in SETTINGS}


def value_of(image):
    return image.reduceRegion(ee.Reducer.first(), ee.Geometry.Point(POINT), 1000).getInfo()["v"]


def test_a_users_own_session_is_adopted_and_left_as_it_was(live):
    ee.Initialize(project="their-project")
    ee.data.setDeadline(1234)
    ee.data.setMaxRetries(7)
    before = settings()
    current, other = Connection.current(), Connection("other-project")
    assert current.asset_root == "projects/their-project/assets/gee-drought/default"
    assert current.value(ee.Number(1).add(1)) == 2 and len(live.log) == 1
    inside = other.call(settings)
    assert (inside["cloud_api_user_project"], inside["max_retries"], inside["deadline_ms"]) == (
        "other-project",
        0,
        330_000,
    )
    assert inside["credentials"] is before["credentials"] and len(live.calls) == 1
    assert settings() == before


def test_credentials_are_used_for_the_connection_alone(live):
    ee.Initialize(project="their-project")
    before, credentials = settings(), AnonymousCredentials()
    Connection("my-project", credentials=credentials)
    assert live.calls[1] == {"credentials": credentials, "project": "my-project"} and settings() == before
    with pytest.raises(DroughtError, match="key_file") as error:
        Connection("my-project", credentials="SECRET")
    assert "SECRET" not in str(error.value)


def test_stored_credentials_are_the_default_and_start_the_users_client(live):
    connection = Connection("my-project", name="study")
    assert live.calls == [{"credentials": "persistent", "project": "my-project"}]
    assert connection.asset_root == "projects/my-project/assets/gee-drought/study"
    assert ee.Number(2).getInfo() == 2 and settings()["max_retries"] == 5


def test_without_a_session_current_says_what_to_do():
    with pytest.raises(DroughtError, match="Call ee.Initialize"):
        Connection.current()


def test_a_demo_leaves_a_live_session_live_and_says_so(live, tmp_path, caplog):
    ee.Initialize(project="their-project")
    before = settings()
    tables = {"name": "a", "engine": {"offline": True}, "region": {"bbox": [0, 0, 1, 1]}}
    offline = Study(tables, tmp_path / "out").connection
    assert settings() == before and "session stays as it is" in caplog.text
    put(offline, "only-offline", GRID, {"v": 3})
    with pytest.raises(ee.EEException, match="not found"):
        value_of(ee.Image("only-offline"))
    with offline:
        assert value_of(ee.Image("only-offline")) == 3 and Connection.current() is offline
    assert settings() == before


def test_signing_in_after_a_demo_reaches_the_service(live, tmp_path):
    Connection.offline(tmp_path / "store")
    ee.Initialize(project="their-project")
    assert ee.data._get_state().cloud_api_base_url == ee.data.DEFAULT_CLOUD_API_BASE_URL and client.is_live()
    assert Connection.current().value(ee.Number(1)) == 1 and len(live.log) == 1


def test_two_offline_stores_side_by_side(tmp_path):
    images = []
    for number in (1, 2):
        connection = Connection.offline(tmp_path / str(number))
        put(connection, "same-name", GRID, {"v": number})
        put(connection, f"own-{number}", GRID, {"v": 10 * number})
        images.append([connection.for_user(ee.Image(name)) for name in ("same-name", f"own-{number}")])
    (first, own_first), (second, own_second) = images
    assert [value_of(image.add(0)) for image in (first, second, first)] == [1, 2, 1]
    assert value_of(own_second.subtract(own_first)) == 10
    with pytest.raises(ee.EEException, match="Two offline stores hold different assets"):
        value_of(second.subtract(first))


@pytest.fixture
def sign_in(monkeypatch):
    """Connect to a project, with the client's own start-up replaced by `initialize`."""

    def attempt(initialize, **options):
        monkeypatch.setattr(ee, "Initialize", initialize)
        return Connection("my-project", **options)

    return attempt


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("Please authorize access to your Earth Engine account", "earthengine authenticate"),
        ("Not signed up", "register"),
    ],
)
def test_a_refusal_gives_the_next_step(sign_in, said, advice):
    def refuse(**_):
        raise ee.EEException(said)

    with pytest.raises(DroughtError, match=advice):
        sign_in(refuse)


def service_account_key():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()
    )
    return {
        "type": "service_account",
        "client_email": "job@example.invalid",
        "token_uri": "http://127.0.0.1/",
        "private_key": pem.decode(),
    }


def federation():
    return {
        "type": "external_account",
        "audience": "a-pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "http://127.0.0.1/",
        "credential_source": {"file": "token.txt"},
    }


@pytest.mark.parametrize("named_by", ["key_file", GOOGLES_VARIABLE])
@pytest.mark.parametrize(("content", "kind"), [(service_account_key, service_account), (federation, identity_pool)])
def test_a_key_or_a_federation_file_gives_credentials_with_scopes(
    sign_in, tmp_path, monkeypatch, named_by, content, kind
):
    (key := tmp_path / "key.json").write_text(json.dumps(content()))
    given = []

    def initialize(credentials, **_):
        if credentials == "persistent":
            raise ee.EEException("Please authorize access to your Earth Engine account")
        given.append(credentials)

    if named_by == GOOGLES_VARIABLE:
        monkeypatch.setenv(GOOGLES_VARIABLE, str(key))
    sign_in(initialize, key_file=key if named_by == "key_file" else None)
    assert isinstance(given[0], kind.Credentials) and given[0].scopes == ee.oauth.SCOPES


def test_the_variables_key_stands_in_only_for_a_key_file_that_is_absent(sign_in, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.json").write_text(json.dumps(federation()))
    (own := tmp_path / "key.json").write_text(json.dumps(service_account_key()))
    monkeypatch.setenv(KEY_VARIABLE, str(secret))
    given = []
    for key_file in (own, tmp_path / "left behind by git.json"):
        sign_in(lambda credentials, **_: given.append(type(credentials)), key_file=key_file)
    assert given == [service_account.Credentials, identity_pool.Credentials]


def test_an_http_error_at_start_up_is_explained_and_no_download_can_hang(sign_in):
    def initialize(**_):
        assert 0 < socket.getdefaulttimeout() <= 60
        raise HttpError(httplib2.Response({"status": 503}), b"")

    with pytest.raises(DroughtError, match="Could not open Earth Engine.*503"):
        sign_in(initialize)
    assert socket.getdefaulttimeout() is None


@pytest.mark.parametrize(
    ("address", "is_refused"), [("job@my-project.iam.gserviceaccount.com", True), ("someone@example.invalid", False)]
)
def test_a_service_account_is_not_let_export_to_drive(published, address, is_refused):
    study = Study(published / "study.toml", published / "out")
    study.connection._state.credentials = SimpleNamespace(service_account_email=address)
    if is_refused:
        with pytest.raises(DroughtError, match="no access to your Drive.*gs://"):
            study.export("spi-3", "drive://drought", "2012-03")
    else:
        study.export("spi-3", "drive://drought", "2012-03")
    assert (published / "store/drive").exists() != is_refused


@pytest.mark.parametrize("pasted", [True, False])
def test_a_bad_key_is_never_quoted(sign_in, tmp_path, monkeypatch, pasted):
    secret = '{"private_key": "SECRET"}'
    (tmp_path / "key.json").write_text(secret)
    monkeypatch.setenv(KEY_VARIABLE, secret if pasted else str(tmp_path / "key.json"))
    with pytest.raises(DroughtError, match="service-account key") as error:
        sign_in(lambda **_: None)
    assert "SECRET" not in str(error.value) and error.value.__suppress_context__
