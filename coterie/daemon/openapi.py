"""The OpenAPI document, made from the shapes of queries and replies."""

from importlib.metadata import version
from typing import Any

import msgspec

from coterie.daemon.schemas import FORMATS, Event, Problem

_REFERENCE = "#/components/schemas/{name}"


class Document:
    """An OpenAPI document, filled route by route."""

    def __init__(self) -> None:
        self._paths: dict[str, dict[str, Any]] = {}
        self._schemas: dict[str, Any] = {}

    def add(self, method: str, path: str, handler: Any, answer: Any, query: Any = None) -> None:
        content = {"text/plain": {"schema": {"type": "string"}}} if answer is str else None
        operation = {
            "operationId": handler.__name__,
            "summary": handler.__doc__,
            "parameters": [*_path_parameters(path), *_query_parameters(query)],
            "responses": {
                "200": {"description": "Done.", "content": content or self._json(answer)},
                "default": {"description": "Cause and remedy.", "content": self._json(Problem)},
            },
        }
        if method == "POST":
            bodies = {name: {"schema": {"type": "string"}} for name in FORMATS}
            operation["requestBody"] = {"content": bodies | self._json(list[Event])}
        if path.startswith("/health/"):
            operation["security"] = []
        self._paths.setdefault(path, {})[method.lower()] = operation

    def to_json(self, keyed: bool) -> dict[str, Any]:
        key = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
        return {
            "openapi": "3.1.0",
            "info": {"title": "Coterie", "version": version("coterie")},
            "paths": self._paths,
            "components": {"schemas": self._schemas, "securitySchemes": {"key": key}},
            "security": [{"key": []}] if keyed else [],
        }

    def _json(self, shape: Any) -> dict[str, Any]:
        (schema,), named = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
        self._schemas |= named
        return {"application/json": {"schema": schema}}


def _path_parameters(path: str) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "path", "required": True, "schema": {"type": kind}}
        for name, kind in (("id", "string"), ("p", "integer"))
        if f"{{{name}}}" in path
    ]


def _query_parameters(query: Any) -> list[dict[str, Any]]:
    if query is None:
        return []
    fields = msgspec.json.schema(query)["$defs"][query.__name__]["properties"]
    return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
