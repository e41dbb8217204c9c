"""`Connection`: the way in to a Cloud project or the offline engine. No other module knows which it is."""

import errno
import json
import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import ee
import pandas as pd
from google.auth import aws, external_account, identity_pool, pluggable
from google.auth.exceptions import GoogleAuthError
from googleapiclient.errors import Error as StartUpError

from gee_drought.core.errors import DroughtError
from gee_drought.core.months import parse_day, this_day
from gee_drought.core.naming import ASSET_ID, check_project_of, slug
from gee_drought.core.progress import log
from gee_drought.earthengine import client
from gee_drought.earthengine.retries import retried

Item = TypeVar("Item")
Result = TypeVar("Result")

TASK_PREFIX = "gee-drought:"
MAX_REQUEST_BYTES = 10_485_760
MAX_CONCURRENCY = 40
OFFLINE_PROJECT = "offline-engine"

_entered: ContextVar["Connection | None"] = ContextVar("entered_connection", default=None)
_newest_offline: list["Connection"] = []


class ServedFile(Protocol):
    """A local file that the offline engine presents as an asset."""

    asset: str
    band: str
    unit: str | None
    extent: str


class Connection:
    """An open connection to Earth Engine, with a folder for assets and a cache on disk.

    It has settings of its own, and leaves those of your `ee` client as they are. If you have not started that client,
    it is started for you, so that the images that we return can be computed. Inside `with connection:`, your own `ee`
    calls go through this connection.

    Parameters
    ----------
    project
        A Cloud project that is registered for Earth Engine.
    credentials
        A `google.auth` credentials object. Without it, the first of these is used: `key_file` if it exists, the
        key that GEE_DROUGHT_KEY_FILE names, your own `ee.Initialize`, what `earthengine authenticate` stored, and
        Google's application default credentials.
    key_file
        The JSON key of a service account, or the file of a workload identity federation.
    name
        Names the folder of assets and the tasks.
    asset_root
        The folder of assets. By default `projects/<project>/assets/gee-drought/<name>`.
    cache
        The folder for sampled pixels. By default `~/.cache/gee-drought`.
    concurrency
        How many requests run at a time.
    deadline_seconds
        The longest wait for one request.
    task_hours
        The longest wait for one export.
    transport
        The offline engine, which `Connection.offline` passes.

    Examples
    --------
    >>> import ee
    >>> import gee_drought as gd
    >>> connection = gd.Connection.offline("store")  # with an account: gd.Connection("my-cloud-project")
    >>> connection.value(ee.Number(2).add(3))
    5
    """

    def __init__(
        self,
        project: str,
        *,
        credentials: Any = None,
        key_file: str | Path | None = None,
        name: str = "default",
        asset_root: str | None = None,
        cache: str | Path | None = None,
        concurrency: int = 4,
        deadline_seconds: float = 330,
        task_hours: float = 12,
        transport: Any = None,
    ) -> None:
        if not isinstance(project, str) or not re.fullmatch(r"[\w.:-]+", project):
            raise DroughtError('`project` is the id of a Cloud project, such as "my-cloud-project".')
        if asset_root is not None and not ASSET_ID.fullmatch(asset_root):
            raise DroughtError(f"Write asset_root as projects/PROJECT/assets/NAME, not {asset_root!r}.")
        if concurrency not in range(1, MAX_CONCURRENCY + 1):
            raise DroughtError(f"concurrency is a whole number from 1 to {MAX_CONCURRENCY}, not {concurrency!r}.")
        self.project = project
        self.asset_root = asset_root or f"projects/{project}/assets/gee-drought/{slug(name)}"
        check_project_of(self.asset_root)
        self.task_prefix = f"{TASK_PREFIX}{slug(name)}:"
        self.cache = Path(cache or "~/.cache/gee-drought").expanduser().resolve()
        self.concurrency = concurrency
        self.task_hours = task_hours
        self.transport = transport
        self.requests = self.exports_started = 0
        self.eecu_seconds: dict[str, float | None] = {}
        """For each task that was waited for, what the service says that it cost."""
        self._counting = threading.Lock()
        self._blocks: list[ExitStack] = []
        if transport is None:
            self._state = sign_in(project, credentials, key_file, deadline_seconds)
        else:
            self._state = client.offline(project, transport, deadline_seconds)
            self._serve_plain_calls()

    @classmethod
    def offline(cls, store: str | Path, *, generated: bool = False, today: Any = None, **options: Any) -> "Connection":
        """Open the offline engine, which needs no account. A live `ee` client stays live.

        Parameters
        ----------
        store
            The folder that stands for a project's assets.
        generated
            Whether the catalog's ids serve a generated world.
        today
            The day that it is for this engine and for the monthly job, such as "2026-03-04". The generated world then
            has only what would have arrived by that day.
        **options
            As for `Connection`. The cache is in the store by default.

        Returns
        -------
        Connection
        """
        from gee_drought.offline import Engine

        folder = Path(store).expanduser().resolve()
        if folder.is_file():
            raise DroughtError(f"{folder} is a file. Give a folder for the offline store.")
        engine = Engine(folder, generated=generated, announce_tiles=client.set_tile_address)
        engine.today = None if today is None else parse_day(today)
        return cls(OFFLINE_PROJECT, transport=engine, **{"cache": folder / "cache", **options})

    @classmethod
    def current(cls, **options: Any) -> "Connection":
        """Adopt the session of your own `ee.Initialize`, or else the newest offline connection.

        Parameters
        ----------
        **options
            As for `Connection`, such as `asset_root`. An offline connection keeps its own.

        Returns
        -------
        Connection
        """
        if entered := _entered.get():
            return entered
        if client.is_offline():
            return _newest_offline[0]
        if not client.is_live():
            raise DroughtError('Earth Engine is not started. Call ee.Initialize, or use Connection(project="...").')
        project = options.pop("project", None) or client.users_project()
        if project is None:
            raise DroughtError('Your ee.Initialize names no Cloud project. Use Connection(project="...").')
        return cls(project, credentials=client.USERS_OWN, **options)

    def __repr__(self) -> str:
        return f"<Connection to {self.transport.store.folder if self.transport else self.project}>"

    def __enter__(self) -> Self:
        block = ExitStack()
        block.enter_context(client.using(self._state))
        block.callback(_entered.reset, _entered.set(self))
        self._blocks.append(block)
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop().close()

    @property
    def is_offline(self) -> bool:
        """Whether the offline engine stands in for the service."""
        return self.transport is not None

    @property
    def folder(self) -> Path:
        """From where a publication names a source's file: the store of the offline engine, which alone reads files."""
        return Path(self.transport.store.folder) if self.transport else Path()

    @property
    def today(self) -> pd.Timestamp:
        """The day in UTC, or that of an offline engine which was given one."""
        return (self.transport and self.transport.today) or this_day()

    @property
    def is_generated(self) -> bool:
        """Whether the catalog's data is made up."""
        return bool(self.transport and self.transport.generated)

    @property
    def has_catalog(self) -> bool:
        """Whether the catalog's ids can be read. Offline, only the generated world has them."""
        return self.transport is None or self.is_generated

    @property
    def is_service_account(self) -> bool:
        """Whether it is signed in as a service account, which has no Drive of yours."""
        credentials = self._state.credentials
        # Colab gives a person's credentials the form of a machine's, so the address decides.
        address = getattr(credentials, "service_account_email", None) or ""
        return address.endswith(".gserviceaccount.com") or isinstance(credentials, external_account.Credentials)

    def value(self, computed: Any, *, can_split: bool = False) -> Any:
        """`getInfo`, through this connection and with its retries.

        Parameters
        ----------
        computed
            Any `ee` object.
        can_split
            As for `call`.

        Returns
        -------
        The object's value.
        """
        return self.call(computed.getInfo, can_split=can_split)

    def call(self, request: Callable[[], Result], *, can_split: bool = False) -> Result:
        """@private One request, tried again after a passing fault. With `can_split`, a heavy one raises at once."""

        def counted() -> Result:
            with self._counting:
                self.requests += 1
            return request()

        if self.transport:
            self.transport.take_plain_calls()
        with client.using(self._state):
            return retried(counted, can_split=can_split)

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """@private The results in order. At most `concurrency` are under way or waiting to be taken."""
        with ThreadPoolExecutor(self.concurrency) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) == self.concurrency:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def for_user(self, element: Any) -> Any:
        """@private Mark an image or collection so that plain `ee` calls on it find this connection's offline store."""
        return element.set("offline_store", self.transport.mark()) if self.transport else element

    def asset_of_file(self, path: Path, band: str, first_month: str | None = None) -> ServedFile:
        """@private Have the offline engine present a variable of a file, a folder or a pattern as an asset."""
        if self.transport is None:
            raise DroughtError(f'Earth Engine cannot read {path}. Upload it, and name it with asset = "projects/...".')
        if not path.exists() and not re.search(r"[*?[]", str(path)):
            raise DroughtError(f"{path} does not exist. Correct the source's path.")
        try:
            return self.transport.serve_file(path, band, OFFLINE_PROJECT, first_month)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            raise DroughtError(f"{path} cannot be served as an asset: {error}") from None

    def _serve_plain_calls(self) -> None:
        if client.is_live():
            log.warning(
                "Your Earth Engine session stays as it is, beside the offline engine. To compute an offline image "
                "yourself, do it inside `with connection:` (for a study, `with study.connection:`)."
            )
            return
        _newest_offline[:] = [self]
        client.stand_in(OFFLINE_PROJECT, self.transport.take_plain_calls())


# --- Choosing the credentials for a Cloud project, and explaining a refusal.

KEY_VARIABLE = "GEE_DROUGHT_KEY_FILE"
GOOGLES_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
NOT_SIGNED_IN = "Please authorize"


def sign_in(project: str, credentials: Any, key_file: str | Path | None, deadline_seconds: float) -> Any:
    """The client's state for the first of: `credentials`, a key, the user's own ee.Initialize, stored credentials."""
    if credentials not in (None, client.USERS_OWN) and not hasattr(credentials, "before_request"):
        raise DroughtError("`credentials` takes a google.auth credentials object. Give a key's path as key_file.")
    key = _chosen_key(key_file)
    if credentials is None and key:
        credentials = _from_file(Path(key), f"key_file or {KEY_VARIABLE}")
    try:
        if credentials is client.USERS_OWN or (credentials is None and client.has_users_own_sign_in()):
            return client.adopted(project, deadline_seconds)
        if credentials is None:
            return _with_stored_credentials(project, deadline_seconds)
        return client.signed_in(project, credentials, deadline_seconds)
    except (ee.EEException, GoogleAuthError, StartUpError, OSError) as error:
        if NOT_SIGNED_IN in str(error):
            raise DroughtError(
                "No Earth Engine credentials were found. Run `earthengine authenticate` once, "
                f"or give a service-account key as key_file or in {KEY_VARIABLE}."
            ) from None
        raise DroughtError(
            f"Could not open Earth Engine in project {project!r}: {error}\n"
            "Check the network, that the project is registered at https://code.earthengine.google.com/register, "
            "and that the account has the roles Earth Engine Resource Writer and Service Usage Consumer."
        ) from None


def _chosen_key(key_file: str | Path | None) -> str | Path | None:
    """A study may name a key that git leaves behind. A scheduled job then gives its own in the variable."""
    # Path.exists would raise an error that quotes a key which was pasted in place of its path.
    if key_file and os.path.exists(key_file):  # noqa: PTH110
        return key_file
    return os.environ.get(KEY_VARIABLE) or key_file


def _with_stored_credentials(project: str, deadline_seconds: float) -> Any:
    try:
        return client.signed_in(project, "persistent", deadline_seconds)
    except ee.EEException as error:
        if NOT_SIGNED_IN not in str(error) or not os.environ.get(GOOGLES_VARIABLE):
            raise
    # The client has tried this file without scopes, which a key and a federation need.
    return client.signed_in(project, _from_file(Path(os.environ[GOOGLES_VARIABLE]), GOOGLES_VARIABLE), deadline_seconds)


def _from_file(key: Path, setting: str) -> Any:
    # Neither message quotes its input: a key pasted in place of a path must not reach a log.
    where = f"The service-account key ({setting})"
    try:
        text = key.read_text(encoding="utf-8")
        content = json.loads(text)
        if content.get("type") == "external_account":
            return _federation_kind(content["credential_source"]).from_info(content, scopes=ee.oauth.SCOPES)
        return ee.ServiceAccountCredentials(key_data=text)
    except OSError:
        raise DroughtError(f"{where} cannot be opened. Give the path of the key's JSON file.") from None
    except (ValueError, KeyError, TypeError, AttributeError, GoogleAuthError):
        raise DroughtError(
            f"{where} is neither a JSON key nor a federation file. Download a new one from the Cloud console."
        ) from None


def _federation_kind(source: dict[str, Any]) -> Any:
    """google.auth's own loader would ask another API for the project, which the account may not be allowed to."""
    if "environment_id" in source:
        return aws.Credentials
    return pluggable.Credentials if "executable" in source else identity_pool.Credentials
