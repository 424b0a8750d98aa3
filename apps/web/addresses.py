def identity(address: str) -> str:
    """The same for addresses that differ only in the case of the host, or by a final slash."""
    scheme, _, rest = address.strip().partition("://")
    host, _, path = rest.partition("/")
    return f"{scheme.lower()}://{host.lower()}/{path.rstrip('/')}"
