"""The state of the Earth Engine client. Every private name of `ee` and xee that we use is in this file.

The client keeps one state for the whole process, which belongs to the user. Each connection has a state of its own,
and the client is handed that one for the length of a request, in the requesting thread alone.
"""

import inspect
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import Any
from unittest import mock

import ee

State = ee._state.EEState

# The offline engine never opens it. It only keeps a stray request on this machine.
OFFLINE_URL = "http://127.0.0.1"
USERS_OWN = object()
"""In place of credentials: those of the client as it stands."""
# Start-up downloads a list of deprecated assets, with no time-out of its own. It does without if that fails.
DEPRECATIONS_SECONDS = 20
NO_PROJECT = ee._state.DEFAULT_CLOUD_API_USER_PROJECT

_borrowed: ContextVar[Any] = ContextVar("earth_engine_state", default=None)
_users_state = ee._state.get_state
_our_credentials: list[Any] = []


def state_in_use() -> Any:
    return _borrowed.get() or _users_state()


ee._state.get_state = state_in_use
# For every image that is made, the client reads its constructor's signature again: a third of building a graph.
vars(ee.deprecation)["inspect"] = SimpleNamespace(**vars(inspect) | {"getfullargspec": cache(inspect.getfullargspec)})


class _StandIn(State):  # type: ignore[misc, valid-type]
    """The user's state while it points at the offline engine. It steps aside when they sign in."""

    initialized: bool

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "credentials" and value is not None and self.initialized:
            # ee.Initialize keeps the addresses and the list of functions of a client that it finds started.
            self.initialized = False
            self.__class__ = State
            ee.ApiFunction.reset()
        object.__setattr__(self, name, value)


@contextmanager
def using(state: Any) -> Iterator[None]:
    token = _borrowed.set(state)
    try:
        yield
    finally:
        _borrowed.reset(token)


def thread_options() -> dict[str, Any]:
    """For a pool whose threads are to use the state that this thread does."""
    return {"initializer": _borrowed.set, "initargs": (_borrowed.get(),)}


def is_live() -> bool:
    """Whether plain `ee` calls go to a service that somebody has signed in to."""
    return _users_state().initialized and not is_offline()


def is_offline() -> bool:
    state = _users_state()
    return isinstance(state, _StandIn) and getattr(state.http_transport, "is_switchboard", False)


def has_users_own_sign_in() -> bool:
    credentials = _users_state().credentials
    return is_live() and not any(credentials is ours for ours in _our_credentials)


def users_project() -> str | None:
    state = _users_state()
    if state.cloud_api_user_project != NO_PROJECT:
        return state.cloud_api_user_project
    return getattr(state.credentials, "project_id", None)


def adopted(project: str, deadline_seconds: float) -> Any:
    """A state with the user's credentials, addresses and workload tag."""
    state = replace(_users_state(), cloud_api_user_project=project)
    with using(state):
        ee.data.setDeadline(deadline_seconds * 1000)
    return _without_retries(state)


def signed_in(project: str, credentials: Any, deadline_seconds: float) -> Any:
    """A new state. It also starts the user's client, unless that is live, so that our images can be computed."""
    if is_offline():
        ee.ApiFunction.reset()
    # Set before start-up, which could otherwise hang.
    state = State(deadline_ms=deadline_seconds * 1000)
    with using(state), _socket_timeout(DEPRECATIONS_SECONDS):
        ee.Initialize(credentials=credentials, project=project)
    if not is_live():
        _our_credentials[:] = [state.credentials]
        ee._state._state = replace(state, **_users_settings())
    return _without_retries(state)


def offline(project: str, transport: Any, deadline_seconds: float) -> Any:
    state = _started(State(deadline_ms=deadline_seconds * 1000), project, transport)
    for resource in (state.cloud_api_resource, state.cloud_api_resource_raw):
        _keeping_branches(resource)
    return _without_retries(state)


def stand_in(project: str, switchboard: Any) -> None:
    """Point the user's client at the offline engine."""
    if not is_offline():
        ee._state._state = _started(_StandIn(**_users_settings()), project, switchboard)


def set_tile_address(url: str) -> None:
    state_in_use().tile_base_url = url


def granted(asset: str, permissions: list[str]) -> list[str]:
    """Which of these the account has. The client has no function of its own for this REST method."""
    assets = ee.data._get_cloud_projects().assets()
    request = assets.testIamPermissions(resource=asset, body={"permissions": permissions})
    return ee.data._execute_cloud_call(request).get("permissions", [])


def _started(state: Any, project: str, transport: Any) -> Any:
    with using(state), ExitStack() as patches:
        # The list of deprecated assets is the one download that bypasses the transport.
        patches.enter_context(mock.patch.object(ee.deprecation, "_FetchDataCatalogStac", dict))
        if ee.Algorithms:
            # These last for the process. Laying out their help texts again is nearly all that a start costs.
            patches.enter_context(mock.patch.object(ee, "_InitializeUnboundMethods"))
        ee.Initialize(credentials=None, url=OFFLINE_URL, project=project, http_transport=transport)
    return state


def _keeping_branches(resource: Any) -> Any:
    """The REST client builds `projects().assets()` and the like anew for each request. Offline, that time shows."""
    for name in resource._resourceDesc.get("resources", {}):
        build = getattr(resource, name)
        setattr(resource, name, cache(lambda build=build: _keeping_branches(build())))
    return resource


@contextmanager
def _socket_timeout(seconds: float) -> Iterator[None]:
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(seconds)
    try:
        yield
    finally:
        socket.setdefaulttimeout(before)


def _without_retries(state: Any) -> Any:
    """Connection.call retries. The client's own retries would multiply with it."""
    state.max_retries = 0
    return state


def _users_settings() -> dict[str, Any]:
    names = ("deadline_ms", "max_retries", "user_agent", "workload_tag")
    return {name: getattr(_users_state(), name) for name in names}
