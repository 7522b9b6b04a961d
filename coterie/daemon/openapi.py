"""The OpenAPI document, made from the shapes of queries and replies."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import msgspec

from coterie.daemon.endpoints import ENDPOINTS, Endpoint
from coterie.daemon.schemas import FORMATS, Event, Problem

_REFERENCE = "#/components/schemas/{name}"
_TEXT = {"schema": {"type": "string"}}


def openapi_document(summaries: Mapping[str, str | None], keyed: bool) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    shapes = [Problem, list[Event], *(endpoint.reply for endpoint in ENDPOINTS.values())]
    references, named = msgspec.json.schema_components(shapes, ref_template=_REFERENCE)
    problem, events, *replies = ({"application/json": {"schema": x}} for x in references)
    for (name, endpoint), content in zip(ENDPOINTS.items(), replies, strict=True):
        operation = paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = {
            "operationId": name,
            "summary": summaries[name],
            "parameters": [*_path_parameters(endpoint.path), *_query_parameters(endpoint)],
            "responses": {
                "200": {
                    "description": "Done.",
                    "content": {"text/plain": _TEXT} if endpoint.reply is str else content,
                },
                "default": {"description": "Cause and remedy.", "content": problem},
            },
        }
        if name == "post_events":
            operation["requestBody"] = {"content": dict.fromkeys(FORMATS, _TEXT) | events}
        if endpoint.path.startswith("/health/"):
            operation["security"] = []
    key = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Coterie", "version": version("coterie")},
        "paths": paths,
        "components": {"schemas": named, "securitySchemes": {"key": key}},
        "security": [{"key": []}] if keyed else [],
    }


def _path_parameters(path: str) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "path", "required": True, "schema": {"type": kind}}
        for name, kind in (("id", "string"), ("p", "integer"))
        if f"{{{name}}}" in path
    ]


def _query_parameters(endpoint: Endpoint) -> Iterator[dict[str, Any]]:
    for name, option in endpoint.options.items():
        schema = option.form.schema | dict(
            zip(("minimum", "maximum"), option.bounds or (), strict=False)
        )
        schema = {"type": "array", "items": schema} if option.repeated else schema
        yield {"name": name, "in": "query", "description": option.help, "schema": schema}
