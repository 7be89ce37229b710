"""The facade over HTTP. Needs the serve extra."""

from openslopeone.web.app import create_app, serve

__all__ = ["create_app", "serve"]
