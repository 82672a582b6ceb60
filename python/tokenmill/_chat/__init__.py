"""Chat templates: conversations to text, and to ids with labels."""

from .._runtime import require

require("jinja2")
