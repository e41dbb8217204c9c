"""Looking up assets and making the folders that hold them."""

from typing import Any

import ee

from gee_drought.cloud.service import Service, ServiceError

WRITING = ["earthengine.assets.create", "earthengine.exports.create"]


def describe(service: Service, asset: str) -> dict[str, Any] | None:
    """The asset's record, or None where there is none."""
    try:
        return service.call(lambda: ee.data.getAsset(asset))
    except ServiceError as error:
        if error.status == 404:
            return None
        raise


def children(service: Service, parent: str) -> dict[str, dict[str, Any]]:
    """The records in a folder or collection, with their properties, by the last part of their names."""
    if describe(service, parent) is None:
        return {}
    listed = service.call(lambda: ee.data.listAssets({"parent": parent}))
    return {asset["name"].rpartition("/")[2]: asset for asset in listed["assets"]}


def create(service: Service, asset: str, kind: str = "FOLDER", properties: dict[str, Any] | None = None) -> None:
    """Make a folder or a collection, and the folders above it, unless it is there."""
    if asset.endswith("/assets") or describe(service, asset) is not None:
        return
    create(service, asset.rpartition("/")[0])
    try:
        service.call(lambda: ee.data.createAsset({"type": kind}, asset, properties))
    except ServiceError:
        # An earlier attempt may have passed with its reply lost.
        if describe(service, asset) is None:
            raise


def missing_permissions(service: Service) -> list[str]:
    """Those of WRITING that the account lacks. The client has no function of its own for this REST method."""
    request = ee.data._get_cloud_projects().assets().testIamPermissions(resource=service.asset_root, body={"permissions": WRITING})
    granted = service.call(lambda: ee.data._execute_cloud_call(request)).get("permissions", [])
    return [name for name in WRITING if name not in granted]
