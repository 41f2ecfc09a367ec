"""Who serves a model, and what the environment says of how to reach them. No SDK is imported here."""

import importlib.util
import os
from typing import NamedTuple
from urllib.parse import urlsplit

# Local servers are given stand-ins such as "EMPTY" or "ollama", which are also ordinary words of a reply.
_SHORTEST_SECRET = 8


class Provider(NamedTuple):
    """`name` is also that of the SDK's package."""

    name: str
    key_variables: tuple[str, ...]
    url_variable: str
    default_url: str

    @property
    def key(self) -> str | None:
        return next(filter(None, map(_variable, self.key_variables)), None)

    @property
    def base_url(self) -> str:
        return _variable(self.url_variable) or self.default_url

    @property
    def has_own_server(self) -> bool:
        return _host(self.base_url) != _host(self.default_url)

    def access_problem(self) -> str | None:
        if importlib.util.find_spec(self.name) is None:
            return f"the package {self.name} is missing: run `pip install '.[judge]'` in a clone of tracecheck"
        if _host(self.base_url) is None:
            return f"{self.url_variable} is not a URL that starts with http:// or https://"
        if self.key is None and not self.has_own_server:
            return (
                f"{self.key_variables[0]} is not set: set it, or set {self.url_variable} to a server of your own, "
                "or pass --offline to use only cached replies"
            )
        return None


PROVIDERS = {
    "openai": Provider("openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "anthropic": Provider(
        "anthropic", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    ),
}


def split_model(name: str) -> tuple[Provider, str]:
    """The provider, and its own name for the model. Raises ValueError."""
    provider, _, model = name.partition("/")
    if not provider or not model or model != model.strip():
        raise ValueError(f'model "{name}" must be written "openai/MODEL" or "anthropic/MODEL"')
    if provider not in PROVIDERS:
        raise ValueError(
            f'unknown provider "{provider}" in model "{name}": write "anthropic/MODEL", or "openai/MODEL", '
            "which with OPENAI_BASE_URL also covers Ollama, llama.cpp, vLLM and other compatible servers"
        )
    return PROVIDERS[provider], model


def check_model(name: str, *, needs_access: bool) -> None:
    """Raises ValueError if the name is bad or, with `needs_access`, if the model cannot be called from here."""
    provider, _ = split_model(name)
    if needs_access and (problem := provider.access_problem()):
        raise ValueError(f'model "{name}" cannot be called: {problem}')


def hide_access(text: str) -> str:
    """The text without any key or base URL of the environment."""
    names = [name for provider in PROVIDERS.values() for name in (*provider.key_variables, provider.url_variable)]
    secrets = [_variable(name).rstrip("/") for name in names]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    return text


def _variable(name: str) -> str:
    # CI sets a secret that it lacks to "", and a pasted one often ends in a newline.
    return os.environ.get(name, "").strip()


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") else None
